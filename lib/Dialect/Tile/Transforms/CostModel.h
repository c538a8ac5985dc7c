//===- CostModel.h - What a schedule would cost -----------------*- C++ -*-===//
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
  /// `dynamicSide` stands for an m or an n that is not known.
  ProblemSize(const Contraction &contraction, double dynamicSide);

  double countTiles(int tileM, int tileN) const;
  double countSteps(int tileK) const;

  /// `steps` is the mean over the batch.
  double batch, m, n, steps, k;
  /// What each factor takes of memory, and what the epilogue reads and writes.
  std::array<double, 2> factorBytes = {};
  double resultBytes;
  /// The vector instructions of the epilogue, for one element.
  double epilogueInstructions = 0;
  bool isStatic;
};

/// By what factor, if above 1, a kernel would pass the limits that keep it from
/// spilling and from being slow to compile. A standby is rarely launched, and
/// so may have tighter ones.
double getExcess(const Contraction &contraction, const ProductTiling &tiling,
                 const Target &target);

/// Estimates the cycles that the whole GPU takes for a product.
class CostModel {
public:
  CostModel(const Target &target, const ProblemSize &size,
            const ProductAccesses &accesses)
      : target(target), size(size), accesses(accesses) {}

  /// The order of tiles that brings the least into the L2 caches.
  int chooseBand(Point tile, int resident) const;

  /// From no more than the tile and the waves, for finding those that are worth
  /// a closer look.
  double estimateRoughly(const Multiplier &multiplier, Point tile, Point waves,
                         bool maySplit) const;
  /// `schedule` is complete.
  double estimate(const ProductTiling &tiling, const Occupancy &occupancy,
                  const Schedule &schedule) const;

private:
  double getCacheFills(Point tile, int resident, int band) const;
  double getMemoryCycles() const;

  const Target &target;
  const ProblemSize &size;
  const ProductAccesses &accesses;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_COSTMODEL_H
