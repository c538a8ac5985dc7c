//===- OffsetWidth.cpp - When 32 bits are enough --------------------------===//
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
using namespace mlir::ck::kernel;
using enum AxisKind;

/// Half of what 31 bits hold, so that any two such values can be added.
constexpr int64_t kLimit = int64_t(1) << 30;

static int getLongestTile(const KernelSpec &spec, AxisKind kind) {
  if (spec.isRowReduction() && kind == K)
    return kMaxReductionTile;
  if (spec.isSimt() || spec.isRowReduction())
    return kMaxSimtTile;
  // A fallback kernel may not keep its tile, and rows of padding are masked.
  ArrayRef<int> tile = spec.schedule.tile;
  return std::max(kMaxChosenTile, tile.empty() ? 0 : tile[getTileIndex(kind)]);
}

/// Whether the offsets along one side of a tile stay below the limit. They
/// start where the side's slowest axis does in the tile, and the other axes at
/// 0.
static Int fitsIn32Bits(const KernelSpec &spec, ImplicitLocOpBuilder &b,
                        ArrayRef<Coordinate> view, int elementBytes,
                        AxisKind kind) {
  Side side(spec.axes, view, kind);
  Int reach = 0, inner = 1;
  for (const Side::Part &part : llvm::reverse(side.parts)) {
    Int extent = spec.evaluate(b, part.extent);
    if (&part == &side.parts.front())
      extent =
          min(extent, ceilDiv(getLongestTile(spec, kind), max(inner, 1)) + 1);
    reach = reach + (extent - 1) * spec.evaluate(b, part.stride);
    inner = inner * extent;
  }
  return isLess(reach, kLimit / elementBytes);
}

static Int fitsIn32Bits(const KernelSpec &spec, ImplicitLocOpBuilder &b,
                        AxisKind kind) {
  Int fits = isLess(spec.evaluate(b, spec.getExtent(kind)), kLimit);
  for (const Access *access : spec.getAccesses())
    fits = fits &&
           fitsIn32Bits(spec, b, access->view, access->getElementBytes(), kind);
  if (spec.schedule.mayBeSplit())
    fits = fits && fitsIn32Bits(spec, b, getPartialSumsView(spec),
                                plan::getStorageBytes(spec.accType), kind);
  return fits;
}

static Int getMagnitude(Int value) { return max(value, 0 - value); }

static Int hasSmallCoordinates(const KernelSpec &spec,
                               ImplicitLocOpBuilder &b) {
  Int fits = 1;
  for (const Access *access : spec.getAccesses()) {
    for (const Coordinate &coordinate : access->view) {
      if (isa<AffineDimExpr>(coordinate.index))
        continue;
      Int range = getMagnitude(spec.evaluate(b, coordinate.index));
      if (coordinate.bound)
        range = range + spec.evaluate(b, coordinate.bound);
      for (auto [position, axis] : llvm::enumerate(spec.axes))
        if (AffineExpr step = getCoefficient(coordinate.index, position))
          range = range + getMagnitude(spec.evaluate(b, step)) *
                              spec.evaluate(b, axis.extent);
      fits = fits && isLess(range, kLimit);
    }
  }
  return fits;
}

/// Takes the slowest axis off a side of the tile, unless it is the only one.
static bool makeSlowestUniform(KernelSpec &spec, AxisKind kind) {
  SmallVector<unsigned> axes = spec.getAxes(kind);
  if (axes.size() < 2)
    return false;
  spec.axes[axes.front()].kind = kind == K ? Step : Batch;
  return true;
}

KernelSpec kernel::with64BitOffsets(KernelSpec spec) {
  spec.has64BitOffsets = true;
  spec.isPeeled = false;
  // A SIMT kernel has few rows to a lane, and divides for them once.
  if (!spec.isSimt())
    for (AxisKind kind : {M, N, K})
      while (makeSlowestUniform(spec, kind))
        ;
  return spec;
}

Int kernel::fit32BitOffsets(KernelSpec &spec, ImplicitLocOpBuilder &b) {
  Int fits = 1;
  for (AxisKind kind : {M, N, K}) {
    Int sideFits = fitsIn32Bits(spec, b, kind);
    while (sideFits.is(0) && makeSlowestUniform(spec, kind))
      sideFits = fitsIn32Bits(spec, b, kind);
    fits = fits && sideFits;
  }

  auto count = [&](AxisKind kind) {
    return spec.evaluate(b, spec.getExtent(kind));
  };
  return fits && hasSmallCoordinates(spec, b) &&
         isLess(count(Step) * count(K), kLimit) && isLess(count(Batch), kLimit);
}
