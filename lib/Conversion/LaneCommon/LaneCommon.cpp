//===- LaneCommon.cpp - What all vendors' conversions share ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "LaneCommon.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;

Type ck::getRawType(Type type) {
  int bytes = lane::getPackedBytes(type);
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

Value ck::createFma(ImplicitLocOpBuilder &b, Value x, Value y, Value acc) {
  if (acc.getType().isInteger())
    return arith::AddIOp::create(b, arith::MulIOp::create(b, x, y), acc);
  return math::FmaOp::create(b, x, y, acc);
}

void ck::addPointerConversions(TypeConverter &types) {
  auto pointIn = [](Type type, unsigned space) {
    return LLVM::LLVMPointerType::get(type.getContext(), space);
  };
  types.addConversion([](Type type) { return type; });
  types.addConversion(
      [=](plan::BufferType type) { return pointIn(type, kGlobalSpace); });
  types.addConversion(
      [=](wave::SharedType type) { return pointIn(type, kSharedSpace); });
  types.addConversion(
      [=](plan::TensorMapType type) { return pointIn(type, 0); });
}

static void lowerWrite(ImplicitLocOpBuilder &b, lane::StoreSharedOp op,
                       lane::StoreSharedOp::Adaptor adaptor) {
  LLVM::StoreOp::create(b, adaptor.getValue(),
                        addBytes(b, adaptor.getShared(), adaptor.getOffset()),
                        lane::getPackedBytes(op.getValue().getType()));
}

static Value lowerRecode(ImplicitLocOpBuilder &b, kernel::RecodeOp op,
                         kernel::RecodeOp::Adaptor adaptor) {
  Type i8 = b.getI8Type();
  Int bits(b, arith::BitcastOp::create(b, i8, adaptor.getValue()));
  return arith::BitcastOp::create(b, op.getType(),
                                  kernel::RecodeOp::apply(bits).get(b, i8));
}

static LogicalResult checkFragments(lane::MmaOp op, const Instruction &row) {
  int operandBytes = row.getOperandItems() * plan::getStorageBytes(row.aType);
  auto acc = dyn_cast<VectorType>(op.getType());
  if (lane::getPackedBytes(op.getA().getType()) != operandBytes ||
      op.getB().getType() != op.getA().getType() ||
      getElementTypeOrSelf(op.getType()) != row.accType ||
      (acc ? acc.getNumElements() : 1) != row.getAccItems())
    return op.emitOpError("needs operands of ")
           << operandBytes << " bytes and an accumulator of "
           << row.getAccItems() << " x " << row.accType << ", but has "
           << op.getOperandTypes();
  if (!op.getScales().empty() && !row.takesScales())
    return op.emitOpError("has scales, which ") << row.name << " does not take";
  int scaleBytes = getExtent(row.layout.scales, Digit::Register);
  for (Type type : op.getScales().getTypes())
    if (lane::getPackedBytes(type) != scaleBytes)
      return op.emitOpError("needs scales of ")
             << scaleBytes << " bytes, but has " << type;
  return success();
}

static Feature getFeature(wave::ReadKind kind) {
  return kind == wave::ReadKind::DsReadTranspose   ? Feature::DsReadTranspose
         : kind == wave::ReadKind::DsLoadTranspose ? Feature::DsLoadTranspose
                                                   : Feature::Ldmatrix;
}

/// LLVM aborts on an instruction that the chip lacks. A verifier could refuse
/// that too, but would look up each of a kernel's hundreds after every pass.
static LogicalResult checkInstructions(Operation *module,
                                       const Target &target) {
  auto instructions = getInstructions(target, module->getContext());
  auto find = [&](auto op) {
    return findInstruction(instructions, op.getInstruction(), op.getAType(),
                           op.getBType());
  };
  WalkResult result = module->walk([&](Operation *op) -> WalkResult {
    bool exists = true;
    if (auto mma = dyn_cast<lane::MmaOp>(op)) {
      const Instruction *row = find(mma);
      if (row && !row->readsShared())
        return checkFragments(mma, *row);
      exists = false;
    } else if (auto wgmma = dyn_cast<lane::WgmmaOp>(op)) {
      const Instruction *row = find(wgmma);
      exists = row && row->readsShared();
    } else if (auto load = dyn_cast<lane::LoadSharedOp>(op);
               load && load.getKind() != wave::ReadKind::Plain) {
      exists = target.has(getFeature(load.getKind()));
    } else if (isa<lane::AsyncCopyOp>(op)) {
      exists = target.has(Feature::AsyncCopy | Feature::DirectToLds);
    } else if (auto wait = dyn_cast<wave::AsyncWaitOp>(op);
               isa<lane::TensorLoadOp>(op) || (wait && wait.getBoxes() != 0)) {
      exists = target.has(Feature::TensorDma);
    } else if (auto barrier = dyn_cast<wave::BarrierOp>(op)) {
      exists = target.has(Feature::Tma) ||
               (!barrier.getThreads() && !barrier.getProxyFence());
    } else if (isa<wave::TmaLoadOp, wave::TmaStoreOp, wave::TmaStoreWaitOp,
                   wave::ClusterBarrierOp, wave::NamedBarrierOp,
                   wave::MbarrierInitOp, wave::MbarrierArriveOp,
                   wave::MbarrierWaitOp, wave::SetMaxRegistersOp>(op)) {
      if (auto tma = dyn_cast<wave::TmaLoadOp>(op); tma && !tma.getMbarriers())
        return op->emitOpError(
            "has no mbarriers yet; run 'ck-pipeline-loops' first");
      exists = target.has(Feature::Tma);
    } else if (auto alloc = dyn_cast<wave::AllocSharedOp>(op);
               alloc && !alloc.getOffset() &&
               target.has(Feature::DynamicSharedMemory)) {
      return op->emitOpError(
          "has no offset yet; run 'ck-allocate-shared-memory' first");
    }
    if (!exists)
      return op->emitOpError("names an instruction that ")
             << target.name << " lacks";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

void ck::addInstructionLowering(const TypeConverter &types,
                                const Target &target,
                                RewritePatternSet &patterns,
                                Value (*create)(ImplicitLocOpBuilder &,
                                                const Instruction &,
                                                lane::MmaOp::Adaptor)) {
  addLowering<lane::MmaOp>(
      types, patterns,
      [create, rows = getInstructions(target, patterns.getContext())](
          auto &b, lane::MmaOp op, auto adaptor) {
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
  addLowering(types, patterns, lowerRecode);
  addLowering<wave::TransposeSharedOp>(
      types, patterns,
      [](auto &, auto, auto adaptor) -> Value { return adaptor.getShared(); });
  populateNarrowFloatPatterns(target, patterns);
  populateScalarMathPatterns(patterns, legal);
  populateFunctionOpInterfaceTypeConversionPattern<gpu::GPUFuncOp>(patterns,
                                                                   types);
  legal.addIllegalDialect<kernel::KernelDialect, wave::WaveDialect,
                          lane::LaneDialect>();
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
