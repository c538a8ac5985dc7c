//===- NearOffsets.cpp - When 32 bits are enough --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A lane's offset is relative to its tile's own base, and its sign bit masks
// it. It is the sum of a part for the row and a part for the column.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// Half of what 31 bits hold, so that any two such values can be added.
constexpr int64_t kLimit = int64_t(1) << 30;

static int getLongestTile(const Contraction &contraction, AxisKind kind) {
  if (contraction.isReduction() && kind == K)
    return kMaxReductionTile;
  if (contraction.isDirect() || contraction.isReduction())
    return kMaxDirectTile;
  // A standby may not keep its tile, and rows of padding are masked.
  ArrayRef<int> tile = contraction.schedule.tile;
  return std::max(kMaxChosenTile, tile.empty() ? 0 : tile[getTileIndex(kind)]);
}

/// Whether the offsets along one side of a tile stay below the limit. They
/// start where the side's slowest axis does in the tile, and the other axes at
/// 0.
static Int isNear(const Contraction &contraction, ImplicitLocOpBuilder &b,
                  ArrayRef<Coordinate> view, int elementBytes, AxisKind kind) {
  Side side(contraction.axes, view, kind);
  Int reach = 0, inner = 1;
  for (const Side::Part &part : llvm::reverse(side.parts)) {
    Int extent = contraction.evaluate(b, part.extent);
    if (&part == &side.parts.front())
      extent =
          min(extent,
              ceilDiv(getLongestTile(contraction, kind), max(inner, 1)) + 1);
    reach = reach + (extent - 1) * contraction.evaluate(b, part.stride);
    inner = inner * extent;
  }
  return isLess(reach, kLimit / elementBytes);
}

static Int isNear(const Contraction &contraction, ImplicitLocOpBuilder &b,
                  AxisKind kind) {
  Int fits =
      isLess(contraction.evaluate(b, contraction.getExtent(kind)), kLimit);
  for (const Access *access : contraction.getAccesses())
    fits = fits && isNear(contraction, b, access->view,
                          access->getElementBytes(), kind);
  if (contraction.schedule.mayBeSplit())
    fits = fits && isNear(contraction, b, getPartialSumsView(contraction),
                          plan::getStorageBytes(contraction.sumType), kind);
  return fits;
}

static Int getMagnitude(Int value) { return max(value, 0 - value); }

static Int hasSmallCoordinates(const Contraction &contraction,
                               ImplicitLocOpBuilder &b) {
  Int fits = 1;
  for (const Access *access : contraction.getAccesses()) {
    for (const Coordinate &coordinate : access->view) {
      if (isa<AffineDimExpr>(coordinate.index))
        continue;
      Int range = getMagnitude(contraction.evaluate(b, coordinate.index));
      if (coordinate.bound)
        range = range + contraction.evaluate(b, coordinate.bound);
      for (auto [position, axis] : llvm::enumerate(contraction.axes))
        if (AffineExpr step = getCoefficient(coordinate.index, position))
          range = range + getMagnitude(contraction.evaluate(b, step)) *
                              contraction.evaluate(b, axis.extent);
      fits = fits && isLess(range, kLimit);
    }
  }
  return fits;
}

/// Takes the slowest axis off a side of the tile, unless it is the only one.
static bool makeSlowestUniform(Contraction &contraction, AxisKind kind) {
  SmallVector<unsigned> axes = contraction.getAxes(kind);
  if (axes.size() < 2)
    return false;
  contraction.axes[axes.front()].kind = kind == K ? Step : Batch;
  return true;
}

Contraction tile::makeFar(Contraction contraction) {
  contraction.isFar = true;
  contraction.isPeeled = false;
  // A direct contraction has few rows to a lane, and divides for them once.
  if (!contraction.isDirect())
    for (AxisKind kind : {M, N, K})
      while (makeSlowestUniform(contraction, kind))
        ;
  return contraction;
}

Int tile::fitNearOffsets(Contraction &contraction, ImplicitLocOpBuilder &b) {
  Int fits = 1;
  for (AxisKind kind : {M, N, K}) {
    Int sideFits = isNear(contraction, b, kind);
    while (sideFits.is(0) && makeSlowestUniform(contraction, kind))
      sideFits = isNear(contraction, b, kind);
    fits = fits && sideFits;
  }

  if (contraction.isAttention())
    for (auto [product, keys] :
         llvm::zip_equal(contraction.getChainedProducts(), std::array{N, K}))
      fits = fits && isNear(product, b, keys);
  auto count = [&](AxisKind kind) {
    return contraction.evaluate(b, contraction.getExtent(kind));
  };
  return fits && hasSmallCoordinates(contraction, b) &&
         isLess(count(Step) * count(K), kLimit) && isLess(count(Batch), kLimit);
}
