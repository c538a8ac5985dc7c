//===- Boxes.h - Loads and stores as views ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_BOXES_H
#define CK_DIALECT_TILE_TRANSFORMS_BOXES_H

#include "CK/Dialect/Tile/Transforms/Ranges.h"

namespace mlir::ck::tile {

/// The part of a tensor that an access moves, as the one operand of a matmul
/// sees it. Its m axis runs along the rows, and its k axis along the columns.
struct Box {
  /// If it `isTransposed`, the box's rows are the columns of the op's tile.
  Box(const Ranges &ranges, AccessOpInterface op, bool isTransposed);

  const kernel::Access &getAccess() const { return spec.operands.front(); }
  /// Whether all of the first `extent` rows, or columns, are in the tensor.
  bool isInBounds(int side, int extent) const;

  kernel::KernelSpec spec;
  wave::Point shape;
  /// An index of the op's position, with the extent that it indexes.
  struct Index {
    Value value;
    IndexRange range;
    AffineExpr extent, stride;
    bool mayBeOutside;
  };
  /// Those that give the batch axes, in their order, and those that are
  /// columns.
  SmallVector<Index> point, columns;
  /// Those along the sides. One that may be negative is also in `point`, since
  /// only a bounded coordinate can start before its tensor.
  std::array<std::optional<Index>, 2> origin;
  /// Where the op says that a side ends.
  std::array<Value, 2> ends;
  /// Whether the offsets of its rows have 64 bits in any variant.
  bool hasWideRows = false;
};

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_BOXES_H
