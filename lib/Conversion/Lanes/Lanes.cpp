//===- Lanes.cpp - What all vendors' conversions share --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Lanes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

int ck::getPackedBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         plan::getStorageBytes(getElementTypeOrSelf(type));
}

Type ck::getRawType(Type type) {
  int bytes = getPackedBytes(type);
  Type word = IntegerType::get(type.getContext(), 8 * std::min(bytes, 4));
  return bytes <= 4 ? word : VectorType::get(bytes / 4, word);
}

Value ck::createBitcast(ImplicitLocOpBuilder &b, Type type, Value value) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(b, type, value);
}

Value ck::addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes) {
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             bytes);
}

Value ck::createFma(ImplicitLocOpBuilder &b, Value x, Value y, Value sum) {
  if (sum.getType().isInteger())
    return arith::AddIOp::create(b, arith::MulIOp::create(b, x, y), sum);
  return math::FmaOp::create(b, x, y, sum);
}

void ck::addPointerConversions(TypeConverter &types) {
  auto pointIn = [](Type type, unsigned space) {
    return LLVM::LLVMPointerType::get(type.getContext(), space);
  };
  types.addConversion([](Type type) { return type; });
  types.addConversion(
      [=](plan::BufferType type) { return pointIn(type, kGlobalSpace); });
  types.addConversion(
      [=](SharedType type) { return pointIn(type, kSharedSpace); });
  types.addConversion(
      [=](plan::TensorMapType type) { return pointIn(type, 0); });
}

static void lowerWrite(ImplicitLocOpBuilder &b, LaneWriteOp op,
                       LaneWriteOp::Adaptor adaptor) {
  LLVM::StoreOp::create(b, adaptor.getValue(),
                        addBytes(b, adaptor.getShared(), adaptor.getOffset()),
                        getPackedBytes(op.getValue().getType()));
}

/// LLVM aborts on an instruction that the chip lacks.
static LogicalResult checkInstructions(Operation *module,
                                       const Target &target) {
  auto instructions = getInstructions(target, module->getContext());
  auto isKnown = [&](auto op, bool readsShared) {
    const Instruction *row = findInstruction(instructions, op.getInstruction(),
                                             op.getAType(), op.getBType());
    return row && row->readsShared() == readsShared;
  };
  WalkResult result = module->walk([&](Operation *op) -> WalkResult {
    if ((isa<InstructionOp>(op) && !isKnown(cast<InstructionOp>(op), false)) ||
        (isa<SharedInstructionOp>(op) &&
         !isKnown(cast<SharedInstructionOp>(op), true)))
      return op->emitOpError("names an instruction that the target lacks");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

void ck::addInstructionLowering(const TypeConverter &types,
                                const Target &target,
                                RewritePatternSet &patterns,
                                Value (*create)(ImplicitLocOpBuilder &,
                                                const Instruction &,
                                                tile::InstructionOp::Adaptor)) {
  addLowering<InstructionOp>(
      types, patterns,
      [create, rows = getInstructions(target, patterns.getContext())](
          auto &b, InstructionOp op, auto adaptor) {
        const Instruction *row = findInstruction(rows, op.getInstruction(),
                                                 op.getAType(), op.getBType());
        return create(b, *row, adaptor);
      });
}

LogicalResult ck::convertLanes(Operation *module, const Target &target,
                               const TypeConverter &types,
                               RewritePatternSet patterns,
                               ConversionTarget &legal) {
  if (failed(checkInstructions(module, target)))
    return failure();
  addLowering(types, patterns, lowerWrite);
  populateNarrowFloatPatterns(target, patterns);
  populateScalarMathPatterns(patterns, legal);
  populateFunctionOpInterfaceTypeConversionPattern<gpu::GPUFuncOp>(patterns,
                                                                   types);
  legal.addIllegalDialect<TileDialect>();
  legal.addDynamicallyLegalOp<gpu::GPUFuncOp>([&](gpu::GPUFuncOp kernel) {
    return types.isSignatureLegal(kernel.getFunctionType());
  });
  legal.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !needsF32(op); });

  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(module, legal, std::move(patterns), config);
}
