//===- Signature.h - The letters of any op ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_SIGNATURE_H
#define CK_DIALECT_CK_UTILS_SIGNATURE_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck {

/// The term of each input and result of an op in which a letter has one extent:
/// a map, a reduction, a GEMM with its epilogue, or an op of `Indexing.td` that
/// has a layout.
struct Signature : Terms {
  static std::optional<Signature> get(Operation *op);

  /// Pairs of an `OpOperand *` and its term.
  auto getInputs() const { return llvm::zip_equal(inputs, operands); }
  StringRef getTerm(Value result) const {
    return results[cast<OpResult>(result).getResultNumber()];
  }

  SmallVector<OpOperand *> inputs;
};

/// Whether `op` is a map, or a `ck.reduce` that is one with several results.
bool isPointwise(Operation *op);

/// What first gives an extent: a constant, an `index` value, or an axis of a
/// tensor. Equal origins mean equal extents in any call that is not refused.
struct ExtentOrigin {
  static ExtentOrigin of(Value tensor, unsigned axis);
  static ExtentOrigin of(OpFoldResult size);

  Value materialize(ImplicitLocOpBuilder &b) const;
  bool operator==(const ExtentOrigin &) const = default;

  Value value;
  /// The axis of a tensor, or without a `value` the constant.
  int64_t number = 0;
};

/// An extent of `tensor`: an attribute where its type has one, and else the
/// value of its origin.
OpFoldResult getMixedExtent(ImplicitLocOpBuilder &b, Value tensor,
                            unsigned axis);
SmallVector<OpFoldResult> getMixedExtents(ImplicitLocOpBuilder &b,
                                          Value tensor);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_SIGNATURE_H
