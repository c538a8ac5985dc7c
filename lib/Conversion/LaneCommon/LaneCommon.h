//===- LaneCommon.h - What all vendors' conversions share -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LANECOMMON_LANECOMMON_H
#define CK_LIB_CONVERSION_LANECOMMON_LANECOMMON_H

#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Hardware/Targets.h"

#include "mlir/Transforms/DialectConversion.h"

namespace mlir {
class LLVMTypeConverter;
} // namespace mlir

namespace mlir::ck {

/// Address spaces on which the vendors agree.
constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

/// Lowers the lane ops of `module` by `patterns`, to which it adds those for
/// what is the same everywhere.
LogicalResult convertLanes(Operation *module, const Target &target,
                           const TypeConverter &types,
                           RewritePatternSet patterns, ConversionTarget &legal);

/// Upstream's patterns for all but the `gpu` ops and those of a vendor.
void populateNeutralToLLVMPatterns(LLVMTypeConverter &types,
                                   RewritePatternSet &patterns,
                                   PatternBenefit mathBenefit);
/// Applies those and more, and reports any op that is left.
LogicalResult convertToLLVM(Operation *module, const ConversionTarget &legal,
                            RewritePatternSet patterns);

/// Turns buffers, shared tiles and tensor maps into pointers.
void addPointerConversions(TypeConverter &types);

/// The `math` ops that upstream does not lower for GPUs, which become illegal.
void populateScalarMathPatterns(RewritePatternSet &patterns,
                                ConversionTarget &target);

/// Casts of 8-bit floats, in software unless they are the chip's own flavour,
/// and by way of f32, arithmetic on them and math on 16-bit floats.
void populateNarrowFloatPatterns(const Target &target,
                                 RewritePatternSet &patterns);
/// Whether `op` is one that those patterns rewrite.
bool needsF32(Operation *op);

/// The integers that an access of `type` moves.
Type getRawType(Type type);
Value createBitcast(ImplicitLocOpBuilder &b, Type type, Value value);
Value addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes);

/// The multiply-add of a single lane.
Value createFma(ImplicitLocOpBuilder &b, Value x, Value y, Value acc);

/// Lowers `ck_lane.mma` by `create`, which takes the row and the lowered
/// operands.
void addInstructionLowering(const TypeConverter &types, const Target &target,
                            RewritePatternSet &patterns,
                            Value (*create)(ImplicitLocOpBuilder &,
                                            const Instruction &,
                                            lane::MmaOp::Adaptor));

/// Adds a pattern that replaces an op by what `lower` returns: nothing, a value
/// or several. It gets a builder, the op and its converted operands.
template <typename OpTy, typename Lower>
void addLowering(const TypeConverter &types, RewritePatternSet &patterns,
                 Lower lower) {
  struct Lowering : OpConversionPattern<OpTy> {
    Lowering(const TypeConverter &types, MLIRContext *context, Lower lower)
        : OpConversionPattern<OpTy>(types, context), lower(std::move(lower)) {}

    LogicalResult
    matchAndRewrite(OpTy op, OpTy::Adaptor adaptor,
                    ConversionPatternRewriter &rewriter) const override {
      ImplicitLocOpBuilder b(op.getLoc(), rewriter);
      if constexpr (std::is_void_v<decltype(lower(b, op, adaptor))>) {
        lower(b, op, adaptor);
        rewriter.eraseOp(op);
      } else {
        rewriter.replaceOp(op, lower(b, op, adaptor));
      }
      return success();
    }

    Lower lower;
  };
  patterns.add<Lowering>(types, patterns.getContext(), std::move(lower));
}

/// The same for a plain function, whose parameters name the op.
template <typename Result, typename OpTy>
void addLowering(const TypeConverter &types, RewritePatternSet &patterns,
                 Result (*lower)(ImplicitLocOpBuilder &, OpTy,
                                 typename OpTy::Adaptor)) {
  addLowering<OpTy>(types, patterns, [lower](auto &b, OpTy op, auto adaptor) {
    return lower(b, op, adaptor);
  });
}

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LANECOMMON_LANECOMMON_H
