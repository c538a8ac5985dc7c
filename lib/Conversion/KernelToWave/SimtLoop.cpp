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

/// For each operand a tile, a scalar or null.
static SmallVector<Value> loadZeroPoints(Workgroup &workgroup,
                                         const Layout &layout) {
  SmallVector<Value> zeroPoints(workgroup.spec.operands.size());
  for (auto [value, access] : llvm::zip(zeroPoints, workgroup.spec.zeroPoints))
    value = access.isBuffer() ? workgroup.loadCompact(access, layout)
                              : access.source;
  return zeroPoints;
}

Value wave::buildSimtLoop(Workgroup &workgroup, const Layout &layout) {
  const KernelSpec &spec = workgroup.spec;
  SmallVector<Value> zeroPoints = loadZeroPoints(workgroup, layout);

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

//===----------------------------------------------------------------------===//
// Stencils
//===----------------------------------------------------------------------===//

namespace {
/// An operand in one step of a stencil. Points of the unrolled axes that meet
/// at one element share its load.
class StencilOperand {
public:
  StencilOperand(Workgroup &workgroup, int position, const Layout &layout,
                 const Step &step, Value zeroPoint)
      : workgroup(workgroup), spec(workgroup.spec),
        access(spec.operands[position]), position(position), layout(layout),
        step(step), zeroPoint(zeroPoint) {}

  /// Its tile at the workgroup's point.
  Value get();

private:
  /// What the unrolled axes add to each coordinate.
  AffineMap getShifts(const Workgroup &place) const;
  /// Loads with the `channels` of a group along the columns, so that the load
  /// is wide, and picks one of them.
  Value loadChannel(unsigned channels);

  Workgroup &workgroup;
  const KernelSpec &spec;
  const Access &access;
  int position;
  const Layout &layout;
  const Step &step;
  Value zeroPoint;
  DenseMap<AffineMap, Value> tiles, groups;
};
} // namespace

AffineMap StencilOperand::getShifts(const Workgroup &place) const {
  auto shifts = llvm::map_to_vector(access.view, [&](const Coordinate &own) {
    AffineExpr shift = workgroup.b.getAffineConstantExpr(0);
    for (unsigned axis : spec.getAxes(AxisKind::Unrolled))
      shift = shift + getCoefficient(own.index, axis) *
                          *place.point[axis].getConstant();
    return shift;
  });
  return AffineMap::get(0, spec.symbols.size(), shifts, spec.context);
}

Value StencilOperand::loadChannel(unsigned channels) {
  KernelSpec turned = spec;
  for (unsigned axis : spec.getAxes(AxisKind::N))
    turned.axes[axis].kind = AxisKind::Batch;
  turned.axes[channels].kind = AxisKind::N;
  int count = turned.schedule.tile[1] =
      *getConstant(spec.axes[channels].extent);
  Workgroup place(workgroup, turned);
  place.origin[1] = 0;
  int channel = *std::exchange(place.point[channels], 0).getConstant();

  Layout column = layout.drop(1), all = column;
  all.append(1, {Digit::Register, count, 1});
  all.fragment =
      std::gcd(count, Target::kAccessBytes / access.getElementBytes());
  Value &group = groups[getShifts(place)];
  if (!group)
    group = place.load(turned.operands[position], all, step);
  Value own =
      SliceOp::create(workgroup.b, column.getType(getElementTypeOrSelf(group)),
                      group, {0, channel});
  return workgroup.broadcast(own, layout.collapse(1));
}

Value StencilOperand::get() {
  Value &tile = tiles[getShifts(workgroup)];
  if (tile)
    return tile;
  SmallVector<unsigned> unrolled = spec.getAxes(AxisKind::Unrolled);
  const unsigned *channels = llvm::find_if(unrolled, [&](unsigned axis) {
    return spec.getSide(access, AxisKind::N).isBroadcast &&
           !isBounded(access.view, axis) &&
           getStride(access.view, axis, spec.context) == 1;
  });
  Value loaded = channels == unrolled.end()
                     ? workgroup.loadCompact(access, layout, step)
                     : loadChannel(*channels);
  return tile = prepareOperand(workgroup, position, layout, loaded, step,
                               zeroPoint);
}

/// Visits each point of the unrolled axes that are `summed`, or of the others,
/// with the workgroup at it. `visit` takes the point's number.
static void forEachPoint(Workgroup &workgroup, bool summed,
                         function_ref<void(int)> visit) {
  const KernelSpec &spec = workgroup.spec;
  for (int number = 0;; ++number) {
    int rest = number;
    for (unsigned axis : spec.getAxes(AxisKind::Unrolled)) {
      if (dependsOn(spec.getOutput().view, axis) == summed)
        continue;
      int extent = *getConstant(spec.axes[axis].extent);
      workgroup.point[axis] = rest % extent;
      rest /= extent;
    }
    if (rest != 0)
      return;
    visit(number);
  }
}

void wave::buildStencil(Workgroup &workgroup, const Layout &layout,
                        AccumulatorConsumer finish) {
  SmallVector<Value> zeroPoints = loadZeroPoints(workgroup, layout), accs;
  Value zero =
      workgroup.splat(layout, workgroup.b.getZeroAttr(workgroup.spec.accType));
  forEachPoint(workgroup, /*summed=*/false, [&](int) { accs.push_back(zero); });

  Steps steps(workgroup);
  Step step = steps.getStep(0);
  auto addStep = [&](Int) {
    StencilOperand lhs(workgroup, 0, layout, step, zeroPoints[0]);
    StencilOperand rhs(workgroup, 1, layout, step, zeroPoints[1]);
    SmallVector<std::tuple<int, Value, Value>, 0> terms;
    forEachPoint(workgroup, /*summed=*/true, [&](int) {
      forEachPoint(workgroup, /*summed=*/false, [&](int acc) {
        terms.push_back({acc, lhs.get(), rhs.get()});
      });
    });
    // LLVM would save registers by waiting for each load in turn.
    SchedBarrierOp::create(workgroup.b);
    for (auto [acc, x, y] : terms)
      accs[acc] = workgroup.map({accs[acc], x, y}, layout, accumulate);
    steps.advance(step);
  };
  workgroup.loop({0, steps.count},
                 SmallVector<Value *>(llvm::make_pointer_range(accs)),
                 SmallVector<Int *>(llvm::make_pointer_range(step)), addStep);
  forEachPoint(workgroup, /*summed=*/false,
               [&](int acc) { finish(accs[acc]); });
}
