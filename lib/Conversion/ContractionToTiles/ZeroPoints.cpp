//===- ZeroPoints.cpp - Exact 8-bit offsets -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ZeroPoints.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

bool ZeroPoints::hasZeroPoint(int factor) const {
  ArrayRef<Access> zeroPoints = workgroup.contraction.zeroPoints;
  return !zeroPoints.empty() &&
         !matchPattern(zeroPoints[factor].source, m_Zero());
}

bool ZeroPoints::isFilled(int factor) const {
  return hasZeroPoint(factor) &&
         isBounded(workgroup.contraction.factors[factor].view);
}

Value ZeroPoints::prepare(int factor, Value tile, const Step &step,
                          bool staysWithinK) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const Contraction &contraction = workgroup.contraction;
  if (isFilled(factor)) {
    Int zeroPoint(b, contraction.zeroPoints[factor].source);
    tile = workgroup.fill(tile, zeroPoint.get(b, b.getI8Type()),
                          contraction.factors[factor], step, staysWithinK);
  }
  return tiling.multiplier.isFlipped[factor] ? FlipSignOp::create(b, tile)
                                             : tile;
}

Value ZeroPoints::correct(Value products, ValueRange factorSums,
                          const Steps &steps) {
  if (!hasOffsets())
    return products;
  ImplicitLocOpBuilder &b = workgroup.b;
  const Contraction &contraction = workgroup.contraction;
  const Layout &layout = tiling.layouts.sum;

  // Tiles reach past the end of k. There, unless one factor was filled with its
  // zero point, both were loaded as 0, and added za zb each time.
  Int summed = steps.total * tiling.tile[2], excess = 0;
  if (!isFilled(0) && !isFilled(1)) {
    AffineExpr k = contraction.getExtent(AxisKind::K);
    Int taps =
        workgroup.indices.divide(steps.total, k.ceilDiv(tiling.tile[2])).first;
    excess = summed - taps * workgroup.indices.evaluate(k);
  }
  // The first part of a split sum adds these terms for all.
  for (unsigned axis : contraction.getAxes(AxisKind::Split))
    for (Int *count : {&summed, &excess})
      *count = select(isEqual(workgroup.point[axis], 0), *count, 0,
                      workgroup.indices.type);
  summed = summed.castTo(b.getI32Type());
  excess = excess.castTo(b.getI32Type());

  SmallVector<Value> tiles = {products};
  llvm::append_range(tiles, factorSums);
  for (const Access &zeroPoint : contraction.zeroPoints)
    if (zeroPoint.isBuffer())
      tiles.push_back(workgroup.loadCompact(zeroPoint, layout));

  return workgroup.map(
      tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        auto takeElement = [&, next = 0]() mutable {
          return Int(b, elements[next++]);
        };
        Int sum = takeElement();
        std::array<Int, 2> sums, given, offsets;
        for (int factor : {0, 1})
          sums[factor] = needsSums(factor) ? takeElement() : 0;
        for (auto [zero, access] : llvm::zip(given, contraction.zeroPoints))
          zero = access.isBuffer() ? takeElement() : Int(b, access.source);
        for (int factor : {0, 1})
          offsets[factor] =
              given[factor] - (tiling.multiplier.isFlipped[factor] ? 128 : 0);

        Int columnTerm = offsets[0] * (summed * offsets[1] - sums[1]) -
                         excess * given[0] * given[1];
        return (sum + columnTerm - offsets[1] * sums[0]).get(b, b.getI32Type());
      });
}
