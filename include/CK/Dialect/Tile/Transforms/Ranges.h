//===- Ranges.h - What is known of a kernel's indices -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_RANGES_H
#define CK_DIALECT_TILE_TRANSFORMS_RANGES_H

#include "CK/Dialect/Tile/Transforms/Dataflow.h"
#include "CK/Dialect/Wave/IR/Layout.h"

namespace mlir::ck::tile {

/// With 32-bit offsets, the most that any extent of a tensor or of the grid is.
constexpr int64_t kMaxNarrowExtent = 1 << 30;

/// The values that an integer may take.
struct IndexRange {
  bool isWithin(int64_t limit) const { return low >= -limit && high <= limit; }

  int64_t low = INT64_MIN, high = INT64_MAX;
  /// A power of two that divides them.
  int64_t divisor = 1;
  /// A guess at their mean, which only the cost model uses.
  double typical = 1024;
  /// Whether they depend on memory, which makes that guess worthless.
  bool isLoaded = false;
};

/// The shapes and the indices of a kernel, once its open sizes are given.
class Ranges {
public:
  /// `sizes` are m, n and k, or none if the kernel leaves none open.
  Ranges(const Dataflow &dataflow, ArrayRef<int> sizes)
      : dataflow(dataflow), sizes(sizes) {}

  int resolve(Extent extent) const {
    return extent.letter ? sizes[kSizeLetters.find(extent.letter)]
                         : extent.number;
  }
  /// An extent of the grid, which may depend on the open sizes.
  AffineExpr resolve(AffineExpr extent) const;
  /// The shape of a tile, or 1 by 1 for a scalar.
  wave::Point getShape(Value value) const;
  int getStep(unsigned axis) const;

  IndexRange get(Value value) const;
  /// Of an expression in the kernel's symbols.
  IndexRange get(AffineExpr extent) const;
  /// Guesses at how often a workgroup runs `block`, and at the workgroups.
  double countRuns(Block *block) const;
  double countWorkgroups() const;

  const Dataflow &dataflow;

private:
  IndexRange find(Value value) const;
  IndexRange find(BlockArgument argument) const;

  SmallVector<int, 3> sizes;
  mutable DenseMap<Value, IndexRange> known;
};

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_RANGES_H
