//===- DirectSum.cpp - Sums lane by lane ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Sums.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// Loads all steps of a factor at once if, like a depthwise filter, it is the
/// same in all rows and has each column's steps next to each other. Column `c`
/// of step `s` is then column `c * steps + s`.
static Value loadInterleaved(Workgroup &workgroup, const Access &factor,
                             const Layout &layout, int steps) {
  const Contraction &contraction = workgroup.contraction;
  Side columns = contraction.getSide(factor, AxisKind::N);
  Side taps = contraction.getSide(factor, AxisKind::Step);
  if (isBounded(factor.view) ||
      !contraction.getSide(factor, AxisKind::M).isBroadcast ||
      !contraction.getAxes(AxisKind::Split).empty() ||
      columns.parts.size() != 1 || taps.parts.size() != 1 ||
      !taps.isContiguous || taps.parts[0].extent != steps ||
      columns.parts[0].stride != steps || layout.getRun(1) == 1 ||
      layout.getRun(0) > 1 ||
      llvm::any_of(
          contraction.getAxes(AxisKind::Batch),
          [&](unsigned axis) { return dependsOn(factor.view, axis); }) ||
      factor.view.size() != contraction.getAxes(AxisKind::Step).size() + 1 ||
      contraction.getAxes(AxisKind::N).size() != 1)
    return {};

  Contraction flat = contraction;
  unsigned axis = columns.parts[0].axis;
  flat.axes[axis].extent =
      multiply(columns.parts[0].extent, taps.parts[0].extent);
  flat.schedule.tile[1] *= steps;
  Access all = {factor.source,
                {{workgroup.b.getAffineDimExpr(axis),
                  {},
                  columns.parts[0].stride.floorDiv(steps)}}};
  Workgroup loader(workgroup, flat);
  loader.origin[1] = workgroup.origin[1] * steps;
  Layout stretched = layout.broadcast(0);
  for (Digit &digit : stretched.sides[1])
    if (digit.owner == Digit::Register)
      (digit.stride == 1 ? digit.size : digit.stride) *= steps;
  return loader.load(all, stretched);
}

/// One step's elements of a factor, in the type of the sum and less their zero
/// point, whose tile `zeroPoint` is if it is no scalar.
static Value prepareFactor(Workgroup &workgroup, int position,
                           const Layout &layout, Value loaded, const Step &step,
                           Value zeroPoint) {
  const Contraction &contraction = workgroup.contraction;
  const Access &factor = contraction.factors[position];
  SmallVector<Value> tiles = {loaded};
  Type stored = factor.getElementType(),
       rounded = contraction.computeTypes[position];
  if (const Prologue &prologue = contraction.prologues[position];
      prologue.body) {
    for (const Access &input : prologue.inputs)
      tiles.push_back(workgroup.loadCompact(input, layout, step));
    tiles = {workgroup.applyPrologue(position, tiles, layout, step,
                                     /*staysWithinK=*/true)};
    stored = rounded;
  }
  Layout compact(tiles.front().getType());
  bool isTile = zeroPoint && isa<TensorType>(zeroPoint.getType());
  if (isTile)
    tiles.push_back(zeroPoint);

  Value tile = workgroup.map(
      tiles, isTile ? layout : compact,
      [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        Value x = convertElement(b, elements[0], stored, rounded);
        x = convertElement(b, x, rounded, contraction.sumType);
        if (!zeroPoint)
          return x;
        return arith::SubIOp::create(b, x, isTile ? elements[1] : zeroPoint);
      });
  if (!zeroPoint || !isBounded(factor.view))
    return tile;
  return workgroup.fill(tile, Int(0).get(workgroup.b, contraction.sumType),
                        factor, step);
}

/// Adds the product of the factors to the sum, which comes first.
static Value accumulate(ImplicitLocOpBuilder &b, ValueRange elements) {
  Value sum = elements[0];
  if (sum.getType().isInteger()) {
    Int term = 1;
    for (Value factor : elements.drop_front())
      term = term * Int(b, factor);
    return arith::AddIOp::create(b, sum, term.get(b, sum.getType()));
  }
  if (elements.size() == 2)
    return arith::AddFOp::create(b, sum, elements[1]);
  return math::FmaOp::create(b, elements[1], elements[2], sum);
}

Value tile::buildDirectSum(Workgroup &workgroup, const Layout &layout) {
  const Contraction &contraction = workgroup.contraction;
  SmallVector<Value> zeroPoints(contraction.factors.size());
  for (auto [value, access] : llvm::zip(zeroPoints, contraction.zeroPoints))
    value = access.isBuffer() ? workgroup.loadCompact(access, layout)
                              : access.source;

  Value sum =
      workgroup.splat(layout, workgroup.b.getZeroAttr(contraction.sumType));
  Steps steps(workgroup);
  Step step = steps.getStep(steps.begin);
  // Several steps' loads are in flight together. Those past the end give zeros,
  // which zero points and prologues would turn into something.
  int unrolled = contraction.schedule.prefetch.value_or(1);
  bool isWhole = (steps.count % unrolled).is(0);
  if (!isWhole &&
      (!contraction.zeroPoints.empty() || contraction.hasPrologue()))
    unrolled = 1;
  SmallVector<Value> interleaved;
  for (const Access &factor : contraction.factors)
    interleaved.push_back(
        unrolled > 1 ? loadInterleaved(workgroup, factor, layout, unrolled)
                     : Value());
  auto addSteps = [&](Int number) {
    SmallVector<SmallVector<Value, 3>> terms(unrolled);
    for (auto [i, tiles] : llvm::enumerate(terms)) {
      Int enabled = isWhole || i == 0 ? 1 : isLess(number + i, steps.count);
      for (auto [position, factor] : llvm::enumerate(contraction.factors)) {
        Layout compact = getCompactLayout(contraction, factor, layout);
        Value all = interleaved[position];
        Value loaded =
            all ? SliceOp::create(workgroup.b,
                                  compact.getType(getElementTypeOrSelf(all)),
                                  all, {0, int(i)}, unrolled)
                : workgroup.load(factor, compact, step, enabled);
        tiles.push_back(prepareFactor(workgroup, position, layout, loaded, step,
                                      zeroPoints[position]));
      }
      steps.advance(step);
    }
    for (SmallVector<Value, 3> &tiles : terms) {
      tiles.insert(tiles.begin(), sum);
      sum = workgroup.map(tiles, layout, accumulate);
    }
  };
  if (steps.count.is(unrolled))
    addSteps(0);
  else
    workgroup.loop({0, steps.count, unrolled}, &sum,
                   SmallVector<Int *>(llvm::make_pointer_range(step)),
                   addSteps);
  return sum;
}
