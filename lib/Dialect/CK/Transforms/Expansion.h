//===- Expansion.h - What the expansions share ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_TRANSFORMS_EXPANSION_H
#define CK_LIB_DIALECT_CK_TRANSFORMS_EXPANSION_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::ck {

/// The float type that `op` computes in.
Type getRealType(Operation *op);

/// Scalar float code, written as formulas.
struct Real {
  template <typename OpTy, typename... Operands>
  Real apply(Operands... operands) const {
    return {b, OpTy::create(b, value, operands.value...)};
  }
  Real operator+(Real other) const { return apply<arith::AddFOp>(other); }
  Real operator-(Real other) const { return apply<arith::SubFOp>(other); }
  Real operator*(Real other) const { return apply<arith::MulFOp>(other); }
  Real operator/(Real other) const { return apply<arith::DivFOp>(other); }

  /// A constant of the same type.
  Real like(double number) const {
    return {b, arith::ConstantOp::create(
                   b, b.getFloatAttr(value.getType(), number))};
  }
  Real fold(FoldKind kind) const {
    return {b, FoldOp::create(b, kind, value).getResult(0)};
  }

  ImplicitLocOpBuilder &b;
  Value value;
};

/// `x` is an f32 or an f64.
Value activate(ImplicitLocOpBuilder &b, ActivationKind kind, Value x);

/// Makes the scalars that `tensor.extract` reads from memory, and those that
/// are computed from them, tensors without axes.
void liftLoadedScalars(Block &block);

/// The gather or the scatter that does the work of a slice.
Value createGather(ImplicitLocOpBuilder &b, tensor::ExtractSliceOp slice);
Value createScatter(ImplicitLocOpBuilder &b, tensor::InsertSliceOp slice);
/// A tensor that has `scalar` everywhere.
Value createFilled(ImplicitLocOpBuilder &b, Value scalar,
                   ArrayRef<OpFoldResult> extents);

void populateExpandLayerPatterns(RewritePatternSet &patterns);
void populateExpandTensorPatterns(RewritePatternSet &patterns);
void populateExpandDequantPatterns(RewritePatternSet &patterns);
void populateExpandReductionPatterns(RewritePatternSet &patterns);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_TRANSFORMS_EXPANSION_H
