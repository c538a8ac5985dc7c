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
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

bool ZeroPoints::hasZeroPoint(int operand) const {
  ArrayRef<Access> zeroPoints = workgroup.spec.zeroPoints;
  return !zeroPoints.empty() &&
         !matchPattern(zeroPoints[operand].source, m_Zero());
}

bool ZeroPoints::isFilled(int operand) const {
  return hasZeroPoint(operand) &&
         isBounded(workgroup.spec.operands[operand].view);
}

Value ZeroPoints::prepare(int operand, Value tile, const Step &step) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const KernelSpec &spec = workgroup.spec;
  if (isFilled(operand)) {
    Int zeroPoint(b, spec.zeroPoints[operand].source);
    tile = workgroup.fill(tile, zeroPoint.get(b, b.getI8Type()),
                          spec.operands[operand], step);
  }
  return tiling.mma.isFlipped[operand] ? FlipSignOp::create(b, tile) : tile;
}

Value ZeroPoints::correct(Value products, ValueRange operandSums,
                          const Steps &steps) {
  if (!hasOffsets())
    return products;
  ImplicitLocOpBuilder &b = workgroup.b;
  const KernelSpec &spec = workgroup.spec;
  const Layout &layout = tiling.layouts.acc;

  // Tiles reach past the end of k. There, unless one operand was filled with
  // its zero point, both were loaded as 0, and added za zb each time.
  Int summed = steps.total * tiling.tile[2], excess = 0;
  if (const std::optional<Int> &groupK = workgroup.ends[2]) {
    excess = summed - *groupK;
  } else if (!isFilled(0) && !isFilled(1)) {
    AffineExpr k = spec.getExtent(AxisKind::K);
    Int taps =
        workgroup.indices.divide(steps.total, k.ceilDiv(tiling.tile[2])).first;
    excess = summed - taps * workgroup.indices.evaluate(k);
  }
  // The first part of a split sum adds these terms for all.
  for (unsigned axis : spec.getAxes(AxisKind::Split))
    for (Int *count : {&summed, &excess})
      *count = select(isEqual(workgroup.point[axis], 0), *count, 0,
                      workgroup.indices.type);
  summed = summed.castTo(b.getI32Type());
  excess = excess.castTo(b.getI32Type());

  SmallVector<Value> tiles = {products};
  llvm::append_range(tiles, operandSums);
  for (const Access &zeroPoint : spec.zeroPoints)
    if (zeroPoint.isBuffer())
      tiles.push_back(workgroup.loadCompact(zeroPoint, layout, {},
                                            /*enabled=*/!workgroup.isEmpty));

  return workgroup.map(
      tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        auto takeElement = [&, next = 0]() mutable {
          return Int(b, elements[next++]);
        };
        Int sum = takeElement();
        std::array<Int, 2> sums, given, offsets;
        for (int operand : {0, 1})
          sums[operand] = needsSums(operand) ? takeElement() : 0;
        for (auto [zero, access] : llvm::zip(given, spec.zeroPoints))
          zero = access.isBuffer() ? takeElement() : Int(b, access.source);
        for (int operand : {0, 1})
          offsets[operand] =
              given[operand] - (tiling.mma.isFlipped[operand] ? 128 : 0);

        Int columnTerm = offsets[0] * (summed * offsets[1] - sums[1]) -
                         excess * given[0] * given[1];
        return (sum + columnTerm - offsets[1] * sums[0]).get(b, b.getI32Type());
      });
}
