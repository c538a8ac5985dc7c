//===- SimtLoop.cpp - Sums lane by lane -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Generators.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// Loads all steps of an operand at once if, like a depthwise filter, it is the
/// same in all rows and has each column's steps next to each other. Column `c`
/// of step `s` is then column `c * steps + s`.
static Value loadInterleaved(Workgroup &workgroup, const Access &operand,
                             const Layout &layout, int steps) {
  const KernelSpec &spec = workgroup.spec;
  Side columns = spec.getSide(operand, AxisKind::N);
  Side taps = spec.getSide(operand, AxisKind::Step);
  if (isBounded(operand.view) ||
      !spec.getSide(operand, AxisKind::M).isBroadcast ||
      !spec.getAxes(AxisKind::Split).empty() || columns.parts.size() != 1 ||
      taps.parts.size() != 1 || !taps.isContiguous ||
      taps.parts[0].extent != steps || columns.parts[0].stride != steps ||
      layout.getRun(1) == 1 || layout.getRun(0) > 1 ||
      llvm::any_of(
          spec.getAxes(AxisKind::Batch),
          [&](unsigned axis) { return dependsOn(operand.view, axis); }) ||
      operand.view.size() != spec.getAxes(AxisKind::Step).size() + 1 ||
      spec.getAxes(AxisKind::N).size() != 1)
    return {};

  unsigned axis = columns.parts[0].axis;
  Access all = {operand.source,
                {{workgroup.b.getAffineDimExpr(axis),
                  {},
                  columns.parts[0].stride.floorDiv(steps)}}};
  TileAddress address = workgroup.locate(all);
  address.axes[axis].extent =
      multiply(columns.parts[0].extent, taps.parts[0].extent);
  address.origin[1] = workgroup.origin[1] * steps;
  Layout stretched = layout.broadcast(0);
  for (Digit &digit : stretched.sides[1])
    if (digit.owner == Digit::Register)
      (digit.stride == 1 ? digit.size : digit.stride) *= steps;
  return workgroup.load(operand.source, address, stretched);
}

/// One step's elements of an operand, in the type of the sum and less their
/// zero point, whose tile `zeroPoint` is if it is no scalar.
static Value prepareOperand(Workgroup &workgroup, int position,
                            const Layout &layout, Value loaded,
                            const Step &step, Value zeroPoint) {
  const KernelSpec &spec = workgroup.spec;
  const Access &operand = spec.operands[position];
  SmallVector<Value> tiles = {loaded};
  Type stored = operand.getElementType(), rounded = spec.computeTypes[position];
  if (const ScalarRegion &prologue = spec.prologues[position]; prologue.body) {
    for (const Access &input : prologue.inputs)
      tiles.push_back(workgroup.loadCompact(input, layout, step));
    tiles = {workgroup.applyPrologue(position, tiles, layout, step)};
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
        x = convertElement(b, x, rounded, spec.accType);
        if (!zeroPoint)
          return x;
        return arith::SubIOp::create(b, x, isTile ? elements[1] : zeroPoint);
      });
  if (!zeroPoint || !isBounded(operand.view))
    return tile;
  return workgroup.fill(tile, Int(0).get(workgroup.b, spec.accType), operand,
                        step);
}

/// Adds the product of the operands to the sum, which comes first.
static Value accumulate(ImplicitLocOpBuilder &b, ValueRange elements) {
  Value acc = elements[0];
  if (acc.getType().isInteger()) {
    Int term = 1;
    for (Value operand : elements.drop_front())
      term = term * Int(b, operand);
    return arith::AddIOp::create(b, acc, term.get(b, acc.getType()));
  }
  if (elements.size() == 2)
    return arith::AddFOp::create(b, acc, elements[1]);
  return math::FmaOp::create(b, elements[1], elements[2], acc);
}

Value wave::buildSimtLoop(Workgroup &workgroup, const Layout &layout) {
  const KernelSpec &spec = workgroup.spec;
  SmallVector<Value> zeroPoints(spec.operands.size());
  for (auto [value, access] : llvm::zip(zeroPoints, spec.zeroPoints))
    value = access.isBuffer() ? workgroup.loadCompact(access, layout)
                              : access.source;

  Value acc = workgroup.splat(layout, workgroup.b.getZeroAttr(spec.accType));
  Steps steps(workgroup);
  Step step = steps.getStep(steps.begin);
  // Several steps' loads are in flight together. Those past the end give zeros,
  // which zero points and prologues would turn into something.
  int unrolled = spec.schedule.prefetch.value_or(1);
  bool isWhole = (steps.count % unrolled).is(0);
  if (!isWhole && (!spec.zeroPoints.empty() || spec.hasPrologue()))
    unrolled = 1;
  SmallVector<Value> interleaved;
  for (const Access &operand : spec.operands)
    interleaved.push_back(
        unrolled > 1 ? loadInterleaved(workgroup, operand, layout, unrolled)
                     : Value());
  auto addSteps = [&](Int number) {
    SmallVector<SmallVector<Value, 3>> terms(unrolled);
    for (auto [i, tiles] : llvm::enumerate(terms)) {
      Int enabled = isWhole || i == 0 ? 1 : isLess(number + i, steps.count);
      for (auto [position, operand] : llvm::enumerate(spec.operands)) {
        Layout compact = getCompactLayout(spec, operand, layout);
        Value all = interleaved[position];
        Value loaded =
            all ? SliceOp::create(workgroup.b,
                                  compact.getType(getElementTypeOrSelf(all)),
                                  all, {0, int(i)}, unrolled)
                : workgroup.load(operand, compact, step, enabled);
        tiles.push_back(prepareOperand(workgroup, position, layout, loaded,
                                       step, zeroPoints[position]));
      }
      steps.advance(step);
    }
    for (SmallVector<Value, 3> &tiles : terms) {
      tiles.insert(tiles.begin(), acc);
      acc = workgroup.map(tiles, layout, accumulate);
    }
  };
  if (steps.count.is(unrolled))
    addSteps(0);
  else
    workgroup.loop({0, steps.count, unrolled}, &acc,
                   SmallVector<Int *>(llvm::make_pointer_range(step)),
                   addSteps);
  return acc;
}
