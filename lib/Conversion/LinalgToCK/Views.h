//===- Views.h - Looking through the ops before an operand ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LINALGTOCK_VIEWS_H
#define CK_LIB_CONVERSION_LINALGTOCK_VIEWS_H

#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::ck {

/// Where the positions along an axis of a source are in the viewed tensor.
struct Placement {
  /// The padding before and after them.
  OpFoldResult low, high;
  /// Their distance, which is -1 if they are reversed. Padding fills the gaps.
  int64_t step = 1;
};

/// A tensor, described as another whose axes are permuted, repeated, padded or
/// reversed and whose elements are widened exactly.
struct View {
  /// The view of a value as itself.
  explicit View(Value value);

  bool isPadded(unsigned axis) const { return padding.contains(axis); }
  /// Whether the source has each axis of a viewed tensor of that rank.
  bool isWhole(size_t rank) const { return axes.size() == rank; }
  ArrayRef<int64_t> getSourceShape() const;

  /// Applies an `arith` cast to the elements, if that changes no value.
  LogicalResult widen(Operation *cast);

  /// The view of the loops of an op that indexes this one by `map`. Fails
  /// unless each index is a loop of its own, or 0 along an extent of 1.
  FailureOr<View> index(ImplicitLocOpBuilder &b, AffineMap map) const;

  /// A tensor or a scalar.
  Value source;
  /// How its elements are read: ui8 where an i8 is extended with zeros.
  Type elementType;
  bool isWidened = false;
  /// For each axis of the source, the axis of the viewed tensor that it is.
  SmallVector<unsigned> axes;
  /// For the axes of the viewed tensor that are not as in the source.
  llvm::SmallDenseMap<unsigned, Placement> padding;
  int64_t padValue = 0;
};

/// What a view may hold beyond a permutation and widening.
struct ViewLimits {
  bool padding = false, broadcast = false, gaps = false, reversal = false;
};

/// Looks through the ops that make `value`. It may leave dead ops at `b`.
View lookThrough(ImplicitLocOpBuilder &b, Value value, ViewLimits limits);

/// An extent of `tensor`, from the operands of the ops that make it if it can.
Int getExtent(ImplicitLocOpBuilder &b, Value tensor, unsigned axis);

/// The same as an attribute just where the tensor's type has one.
OpFoldResult getTypedExtent(ImplicitLocOpBuilder &b, Value tensor,
                            unsigned axis);

/// Removes the given axes, whose extents are 1.
Value dropUnitAxes(ImplicitLocOpBuilder &b, Value tensor,
                   ArrayRef<unsigned> axes);

/// Gives `tensor` the shape of `like`, whose given axes are 1 and new.
Value restoreUnitAxes(ImplicitLocOpBuilder &b, Value tensor, Value like,
                      ArrayRef<unsigned> axes);

/// Splits the first axis of `tensor` into the first `count` of `like`.
Value splitFirstAxis(ImplicitLocOpBuilder &b, Value tensor, Value like,
                     unsigned count);
/// The reverse, which gives `type`.
Value mergeFirstAxes(ImplicitLocOpBuilder &b, Value tensor, unsigned count,
                     Type type);
/// Adds `count` slowest axes of extent 1.
Value prependUnitAxes(ImplicitLocOpBuilder &b, Value tensor, unsigned count);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LINALGTOCK_VIEWS_H
