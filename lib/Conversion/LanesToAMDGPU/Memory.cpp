//===- Memory.cpp - Buffer and LDS instructions ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Patterns.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

constexpr unsigned kResourceAddressSpace = 8;

static int getBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() * vector.getElementTypeBitWidth() / 8
                : type.getIntOrFloatBitWidth() / 8;
}

/// The integers that an access of `type` moves.
static Type getRawType(Builder &b, Type type) {
  int bytes = getBytes(type);
  if (bytes <= 4)
    return b.getIntegerType(8 * bytes);
  return VectorType::get(bytes / 4, b.getI32Type());
}

static Value bitcast(ImplicitLocOpBuilder &b, Type type, Value value) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(b, type, value);
}

static Value addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes) {
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             bytes);
}

/// A descriptor that spans every offset that is not negative, or nothing. The
/// range check therefore does no more than masking, and no access straddles it.
static Value createDescriptor(ImplicitLocOpBuilder &b, const Target &target,
                              Value base, Int enabled) {
  constexpr uint32_t kDwordFormat = 0x00027000, kCheckByteRange = 0x31000000;
  uint32_t flags = kDwordFormat |
                   (target.has(Feature::RangeCheckModes) ? kCheckByteRange : 0);
  Int size = select(enabled, int64_t(1) << 31, 0, b.getI64Type());
  return ROCDL::MakeBufferRsrcOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kResourceAddressSpace),
      base, Int(0).get(b, b.getI16Type()), size.get(b, b.getI64Type()),
      Int(flags).get(b, b.getI32Type()));
}

/// The address of a widest access's worth of zeros, which masked lanes load
/// where no descriptor can mask them.
static Value getZeros(ImplicitLocOpBuilder &b, Operation *op) {
  constexpr StringLiteral kName = "ck.zeros";
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  auto zeros = module.lookupSymbol<LLVM::GlobalOp>(kName);
  if (!zeros) {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(module.getBody());
    zeros = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), Target::kAccessBytes),
        /*isConstant=*/true, LLVM::Linkage::Internal, kName,
        b.getStringAttr(std::string(Target::kAccessBytes, 0)),
        Target::kAccessBytes, ROCDL::ROCDLDialect::kGlobalMemoryAddressSpace);
  }
  return LLVM::AddressOfOp::create(b, zeros);
}

namespace {
template <typename OpTy>
struct TargetPattern : OpConversionPattern<OpTy> {
  TargetPattern(const TypeConverter &types, MLIRContext *context,
                const Target &target)
      : OpConversionPattern<OpTy>(types, context), target(target) {}

  const Target &target;
};

struct ConvertLoad : TargetPattern<LaneLoadOp> {
  using TargetPattern::TargetPattern;

  LogicalResult
  matchAndRewrite(LaneLoadOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value base = addBytes(b, adaptor.getBuffer(), adaptor.getBase());
    Value offset = adaptor.getOffset();
    Int enabled(b, adaptor.getEnabled());
    Type raw = getRawType(b, op.getType());

    Value loaded;
    if (offset.getType().isInteger(32)) {
      Value descriptor = createDescriptor(b, target, base, enabled);
      Value zero = Int(0).get(b, b.getI32Type());
      loaded = ROCDL::RawPtrBufferLoadOp::create(
          b, raw, descriptor, offset, zero, zero, nullptr, nullptr, nullptr);
    } else {
      Int exists = enabled && isAtMost(0, Int(b, offset));
      Value address = arith::SelectOp::create(
          b, exists.getBool(b), addBytes(b, base, offset), getZeros(b, op));
      loaded = LLVM::LoadOp::create(b, raw, address, /*alignment=*/1);
    }
    rewriter.replaceOp(op, bitcast(b, op.getType(), loaded));
    return success();
  }
};

struct ConvertStore : TargetPattern<LaneStoreOp> {
  using TargetPattern::TargetPattern;

  LogicalResult
  matchAndRewrite(LaneStoreOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value base = addBytes(b, adaptor.getBuffer(), adaptor.getBase());
    Value offset = adaptor.getOffset(), value = adaptor.getValue();
    if (!op.getAtomic())
      value = bitcast(b, getRawType(b, value.getType()), value);

    if (offset.getType().isInteger(32) && !op.getAtomic()) {
      Value descriptor = createDescriptor(b, target, base, /*enabled=*/1);
      Value zero = Int(0).get(b, b.getI32Type());
      ROCDL::RawPtrBufferStoreOp::create(b, value, descriptor, offset, zero,
                                         zero, nullptr, nullptr, nullptr);
    } else {
      auto guard = scf::IfOp::create(b, isAtMost(0, Int(b, offset)).getBool(b),
                                     /*withElseRegion=*/false);
      b.setInsertionPointToStart(guard.thenBlock());
      Value address = addBytes(b, base, offset);
      if (op.getAtomic())
        addAtomically(b, address, value);
      else
        LLVM::StoreOp::create(b, value, address, /*alignment=*/1);
    }
    rewriter.eraseOp(op);
    return success();
  }

  /// LLVM picks the instruction, or a compare-and-swap loop where there is
  /// none.
  static void addAtomically(ImplicitLocOpBuilder &b, Value address,
                            Value value) {
    auto kind = value.getType().isInteger() ? LLVM::AtomicBinOp::add
                                            : LLVM::AtomicBinOp::fadd;
    auto add = LLVM::AtomicRMWOp::create(
        b, kind, address, value, LLVM::AtomicOrdering::monotonic, "agent");
    // The workspace is ordinary device memory.
    auto *rocdl = b.getContext()->getLoadedDialect<ROCDL::ROCDLDialect>();
    rocdl->getNoFineGrainedMemoryAttrHelper().setAttr(add, b.getUnitAttr());
    rocdl->getIgnoreDenormalModeAttrHelper().setAttr(add, b.getUnitAttr());
  }
};

struct ConvertAllocShared : OpConversionPattern<AllocSharedOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(AllocSharedOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    // The swizzle assumes that a tile starts in the first bank.
    constexpr int kAlignment = 256;
    auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
    if (!kernel)
      return failure();
    SharedType type = op.getType();
    int64_t bytes = int64_t(type.getRows()) * type.getColumns() *
                    plan::getStorageBits(type.getElementType()) / 8;

    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    b.setInsertionPoint(kernel);
    auto global = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), bytes), /*isConstant=*/false,
        LLVM::Linkage::Internal, "lds." + std::to_string(count++), Attribute(),
        kAlignment, ROCDL::ROCDLDialect::kSharedMemoryAddressSpace);
    rewriter.replaceOpWithNewOp<LLVM::AddressOfOp>(op, global);
    return success();
  }

  mutable unsigned count = 0;
};

struct ConvertRead : OpConversionPattern<LaneReadOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(LaneReadOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOpWithNewOp<LLVM::LoadOp>(
        op, op.getType(), addBytes(b, adaptor.getShared(), adaptor.getOffset()),
        getBytes(op.getType()));
    return success();
  }
};

struct ConvertWrite : OpConversionPattern<LaneWriteOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(LaneWriteOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOpWithNewOp<LLVM::StoreOp>(
        op, adaptor.getValue(),
        addBytes(b, adaptor.getShared(), adaptor.getOffset()),
        getBytes(op.getValue().getType()));
    return success();
  }
};

struct ConvertBarrier : OpConversionPattern<BarrierOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(BarrierOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ROCDL::SchedBarrier::create(rewriter, op.getLoc(), 0);
    amdgpu::LDSBarrierOp::create(rewriter, op.getLoc());
    rewriter.replaceOpWithNewOp<ROCDL::SchedBarrier>(op, 0);
    return success();
  }
};
} // namespace

void ck::populateMemoryPatterns(const TypeConverter &types,
                                const Target &target,
                                RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  patterns.add<ConvertLoad, ConvertStore>(types, context, target);
  patterns.add<ConvertAllocShared, ConvertRead, ConvertWrite, ConvertBarrier>(
      types, context);
}
