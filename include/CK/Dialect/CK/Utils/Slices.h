//===- Slices.h - Slices by constants ---------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_SLICES_H
#define CK_DIALECT_CK_UTILS_SLICES_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::ck {

/// What a slice takes of one axis.
struct Cut {
  bool operator==(const Cut &) const = default;

  int64_t offset, size, step = 1;
};
/// For each axis its cut, or nothing if it is taken whole.
using Cuts = SmallVector<std::optional<Cut>, 4>;

/// Whether `slice` is known to take all of an axis of `whole`.
bool isWholeAxis(OffsetSizeAndStrideOpInterface slice, Value whole,
                 unsigned axis);

/// The cuts of a slice that keeps its rank, cuts only static axes and by
/// constants, and is known to lie within `whole`.
std::optional<Cuts> getCuts(OffsetSizeAndStrideOpInterface slice, Value whole);

/// `tensor` itself if nothing is cut.
Value createSlice(ImplicitLocOpBuilder &b, Value tensor, const Cuts &cuts);
Value createSlice(ImplicitLocOpBuilder &b, Value tensor, unsigned axis,
                  Cut cut);

/// A tensor that takes no memory, and gives an op letters of these extents.
Value createShapeCarrier(ImplicitLocOpBuilder &b,
                         ArrayRef<OpFoldResult> extents);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_SLICES_H
