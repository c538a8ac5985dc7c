//===- Matmul.cpp - The main loop of a matmul -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Generators.h"
#include "SharedOperands.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// `sums` times the scales of the prologues, plus `acc` unless that is null.
/// With a `step` those are the scales that vary along k, and else the others.
static Value scaleSums(Workgroup &workgroup, Value sums, Value acc,
                       const Step &step = {}) {
  // A step is at one place of each k axis, as far as scales can tell.
  const KernelSpec &spec = workgroup.spec;
  KernelSpec flat = spec;
  SmallVector<unsigned> axes = spec.getAxes(AxisKind::K);
  for (unsigned axis : axes)
    flat.axes[axis].kind = AxisKind::Batch;
  Workgroup place(workgroup, flat);
  auto extents = llvm::map_to_vector(
      axes, [&](unsigned axis) { return spec.axes[axis].extent; });
  if (!step.empty())
    for (auto [axis, digit] :
         llvm::zip_equal(axes, workgroup.indices.split(step.back(), extents)))
      place.point[axis] = digit;

  Layout layout(sums.getType());
  SmallVector<Value> tiles = {sums};
  for (auto [own, prologue] : llvm::zip_equal(spec.prologues, flat.prologues)) {
    if (!own.body || spec.variesWithinSum(own.inputs[0]) == step.empty())
      continue;
    tiles.push_back(place.loadCompact(prologue.inputs[0], layout, step));
    tiles.back().getDefiningOp<LoadOp>().setAhead(!step.empty());
  }
  size_t scales = tiles.size() - 1;
  if (scales == 0 && !acc)
    return sums;
  if (acc)
    tiles.push_back(acc);
  return workgroup.map(
      tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
        Value scale;
        for (Value own : x.slice(1, scales)) {
          own = convertElement(b, own, own.getType(), b.getF32Type());
          scale = scale ? arith::MulFOp::create(b, scale, own) : own;
        }
        if (!scale)
          return arith::AddFOp::create(b, x[0], x.back());
        if (!acc)
          return arith::MulFOp::create(b, x[0], scale);
        return math::FmaOp::create(b, x[0], scale, x.back());
      });
}

/// Adds a step's product to the first of `accs`. The others are the sums of the
/// operands that zero points need.
static void multiply(Workgroup &workgroup, const MatmulTiling &tiling,
                     SharedOperands &operands, const Step &step,
                     MutableArrayRef<Value> accs) {
  ImplicitLocOpBuilder &b = workgroup.b;
  if (tiling.mma.hasPartialSums()) {
    Value sums = multiplyStep(workgroup, tiling, operands.shared, nullptr);
    accs[0] = scaleSums(workgroup, sums, accs[0], step);
    return;
  }
  if (tiling.mma.instruction.readsShared()) {
    accs[0] = multiplyStep(workgroup, tiling, operands.shared, accs[0]);
    return;
  }
  for (int slice : llvm::seq(tiling.tile[2] / tiling.sliceDepth)) {
    SmallVector<Value, 2> scales = operands.loadScales(step, slice);
    Tiles tiles;
    for (int operand : {0, 1})
      tiles[operand] = operands.readSlice(operand, step, slice);
    Value *acc = accs.begin();
    *acc = multiplySlices(b, tiling, tiles, *acc, scales);
    for (int operand : {0, 1}) {
      if (!operands.zeroPoints.needsSums(operand))
        continue;
      Tiles withOnes = tiles;
      withOnes[1 - operand] =
          workgroup.splat(tiling.layouts.operands[1 - operand].broadcast(0),
                          b.getOneAttr(tiling.mma.getHeldType(1 - operand)));
      ++acc;
      *acc = multiplySlices(b, tiling, withOnes, *acc, scales);
    }
  }
}

static Value buildMainLoop(Workgroup &workgroup, const MatmulTiling &tiling,
                           SharedOperands &operands) {
  const KernelSpec &spec = workgroup.spec;
  TypedAttr zero = workgroup.b.getZeroAttr(spec.accType);
  SmallVector<Value> accs = {workgroup.splat(tiling.layouts.acc, zero)};
  for (int operand : {0, 1})
    if (operands.zeroPoints.needsSums(operand))
      accs.push_back(
          workgroup.splat(tiling.layouts.acc.broadcast(1 - operand), zero));

  // Step axes count like an odometer, which spares the loop any division.
  Steps steps(workgroup);
  bool hasStepAxes = !spec.getAxes(AxisKind::Step).empty();
  Step step = hasStepAxes ? steps.getStep(steps.begin) : Step();
  Operation *loop = workgroup.loop(
      {0, steps.count}, SmallVector<Value *>(llvm::make_pointer_range(accs)),
      SmallVector<Int *>(llvm::make_pointer_range(step)), [&](Int number) {
        Step own = hasStepAxes ? step : steps.getStep(steps.begin + number);
        workgroup.produce(/*isAhead=*/true, [&] { operands.stage(own); });
        multiply(workgroup, tiling, operands, own, accs);
        if (hasStepAxes)
          steps.advance(step);
      });
  setPipeline(loop, tiling, workgroup.target,
              /*tailFirst=*/!hasStepAxes && !spec.isWholeTiles(AxisKind::K),
              /*ignoresZeros=*/!operands.zeroPoints.hasOffsets() &&
                  !spec.hasPrologue());
  if (tiling.mma.scaling == MmaConfig::Scaling::Sums)
    return scaleSums(workgroup, accs.front(), nullptr);
  return operands.zeroPoints.correct(accs.front(), ArrayRef(accs).drop_front(),
                                     steps);
}

void wave::buildMatmul(Grid &grid, const MatmulTiling &tiling,
                       AccumulatorConsumer finish) {
  Workgroup &workgroup = grid.workgroup;
  Occupancy occupancy(tiling, workgroup.target);
  setRoles(workgroup.kernel, tiling, occupancy.available, occupancy.kept);
  SharedOperands operands(workgroup, tiling);
  grid.forEachTile([&] { finish(buildMainLoop(workgroup, tiling, operands)); });
}
