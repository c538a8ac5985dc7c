//===- Combiners.h - How a linalg body accumulates --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LINALGTOCK_COMBINERS_H
#define CK_LIB_CONVERSION_LINALGTOCK_COMBINERS_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::ck {

/// How a body updates one result: by combining it with `term`, which depends
/// on no result.
struct Combiner {
  /// What a float maximum or minimum does with a NaN term.
  enum class NaN {
    /// The first one is the result.
    Wins,
    /// It is skipped, and so is an initial one.
    Loses,
    /// It is skipped, but an initial one stays.
    Skipped,
  };

  static FailureOr<Combiner> match(linalg::LinalgOp op, unsigned result);

  bool isMax() const { return kind == FoldKind::Max; }
  /// Whether a term of the constant `value` leaves `initial` as it is, and all
  /// that it may become. `initial` may be null.
  bool ignores(Attribute value, Attribute initial) const;

  /// The result after all iterations, in the body of a `ck.reduce`. `map` gives
  /// a value of the linalg body there, and an initial one for an accumulator.
  Value fold(ImplicitLocOpBuilder &b, function_ref<Value(Value)> map) const;

  /// `Sum`, `Max` or `Min`.
  FoldKind kind = FoldKind::Sum;
  Value term, accumulator;
  bool isUnsigned = false;
  NaN nan = NaN::Wins;
  /// If the result is not the extreme but where it is: the term's position, and
  /// the accumulator of that.
  Value position = {}, bestPosition = {};
  /// Whether no position after a NaN term counts.
  bool stopsAtNaN = false;
};

/// The ops of the body that compute `values`, in order, and the arguments that
/// those read.
struct Slice {
  Slice(Block &body, ValueRange values);

  SmallVector<Operation *> ops;
  SmallVector<BlockArgument> arguments;
};

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LINALGTOCK_COMBINERS_H
