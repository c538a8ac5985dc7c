//===- CostModel.h - Estimated time of a schedule ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_COSTMODEL_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_COSTMODEL_H

#include "CK/Dialect/Tile/Utils/Tiling.h"

namespace mlir::ck::tile {

/// A product's extents, with guesses for those that come at run time.
struct ProblemSize {
  double batch, m, n, steps, k;
  /// The bytes of the factors and of the output in memory.
  double bytes;
  /// For each factor, 1 if it runs through memory along k.
  std::array<int, 2> fastSides;

  double countTiles(int tileM, int tileN) const;
};

/// By what factor, if above 1, a kernel would pass the limits that keep it from
/// spilling and from being slow to compile. A far kernel is rarely launched,
/// and so has far tighter ones.
double getExcess(const Contraction &contraction, const ProductTiling &tiling,
                 const Target &target);

/// The cycles that the whole GPU takes. Only the order of two estimates means
/// anything.
double estimateCycles(const ProductTiling &tiling, const Target &target,
                      const ProblemSize &size, int splits);

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_COSTMODEL_H
