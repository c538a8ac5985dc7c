//===- Ring.cpp - Products behind their loaders ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each buffer has two signals: loaders say that it is full, and the waves that
// multiply that it is empty. Nothing else joins them, so loaders go on to the
// next tile during an epilogue.
//
//===----------------------------------------------------------------------===//

#include "Operands.h"
#include "Sums.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

namespace {
class Ring {
public:
  Ring(Grid &grid, const ProductTiling &tiling);

  void buildMultipliers(SumConsumer finish);
  void buildLoaders();

private:
  Value get(Int value) { return value.get(b, b.getI32Type()); }
  Value getEmpty(Int number) { return get(number + tiling.buffers); }
  void advance();
  void loadTiles();

  Grid &grid;
  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const ProductTiling &tiling;
  Operands operands;
  Occupancy occupancy;
  /// Those that say full, and then those that say empty.
  Value signals;
  /// The next buffer, and the parity of the round that it is in.
  Int buffer, parity;
};
} // namespace

Ring::Ring(Grid &grid, const ProductTiling &tiling)
    : grid(grid), workgroup(grid.workgroup), b(workgroup.b), tiling(tiling),
      operands(workgroup, tiling), occupancy(tiling, workgroup.target) {
  signals = AllocSharedOp::create(
      b,
      SharedType::get(b.getContext(), 2 * tiling.buffers, 1, b.getI64Type(),
                      /*buffers=*/1, /*fast=*/1, /*panel=*/1, {}),
      tiling.sharedOffsets[2]);
  workgroup.branch(isEqual(workgroup.getThread(), 0), {}, [&] {
    for (int number : llvm::seq(tiling.buffers)) {
      InitSignalOp::create(b, signals, get(number),
                           tiling.hasLanesCopy() ? tiling.loaderThreads : 1);
      InitSignalOp::create(b, signals, getEmpty(number),
                           tiling.threads / workgroup.target.waveSize);
    }
  });
  BarrierOp::create(b);
}

void Ring::advance() {
  Int wraps = isEqual(buffer, tiling.buffers - 1);
  parity = select(wraps, parity ^ 1, parity);
  buffer = select(wraps, 0, buffer + 1);
}

void Ring::buildMultipliers(SumConsumer finish) {
  if (occupancy.kept != 0)
    SetRegistersOp::create(b, occupancy.available, /*takes=*/true);
  const Instruction &instruction = tiling.multiplier.instruction;
  int fastSide = tiling.multiplier.fastSide;
  Int speaks = isEqual(workgroup.getThread() % workgroup.target.waveSize, 0);
  buffer = parity = 0;
  grid.forEachTile({&buffer, &parity}, [&] {
    Value sum = workgroup.splat(tiling.layouts.sum,
                                b.getZeroAttr(workgroup.contraction.sumType));
    // A buffer is given back while the next one's multiplies keep the unit
    // busy.
    Int previous = 0;
    auto giveBack = [&](Int stepsDone) {
      Value enabled = (speaks && isLess(0, stepsDone)).getBool(b);
      ArriveOp::create(b, signals, getEmpty(previous), enabled);
    };
    Int count = Steps(workgroup).count;
    workgroup.loop(
        {0, count}, &sum, {&buffer, &parity, &previous}, [&](Int number) {
          Value own = get(buffer);
          AwaitSignalOp::create(b, signals, own, get(parity),
                                tiling.hasLanesCopy());
          sum = MultiplySharedOp::create(
              b, instruction.name, instruction.aType, instruction.bType,
              operands.shared[fastSide], operands.shared[1 - fastSide], own,
              sum, fastSide == 1);
          AwaitMultipliesOp::create(b, TypeRange(), 1, ValueRange());
          giveBack(number);
          previous = buffer;
          advance();
        });
    sum = AwaitMultipliesOp::create(b, sum.getType(), 0, sum).getResult(0);
    giveBack(count);
    finish(sum);
  });
}

void Ring::loadTiles() {
  Int isFirst = isEqual(workgroup.getThread(), tiling.threads);
  bool lanesCopy = tiling.hasLanesCopy();
  buffer = parity = 0;
  grid.forEachTile({&buffer, &parity}, [&] {
    Steps steps(workgroup);
    Step step = steps.getStep(steps.begin);
    SmallVector<Int *> counters = {&buffer, &parity};
    llvm::append_range(counters, llvm::make_pointer_range(step));
    workgroup.loop({0, steps.count}, {}, counters, [&](Int) {
      // The round before the first counts as ended.
      Value empty = getEmpty(buffer);
      AwaitSignalOp::create(b, signals, empty, get(parity ^ 1));
      workgroup.branch(lanesCopy ? isFirst : 1, {},
                       [&] { operands.copyByEngine(step, buffer, signals); });
      operands.copy(step, /*enabled=*/1, /*staysWithinK=*/false, buffer);
      Value full = get(buffer);
      ArriveOp::create(b, signals, full, Int(1).getBool(b), lanesCopy);
      steps.advance(step);
      advance();
    });
  });
}

void Ring::buildLoaders() {
  if (occupancy.kept != 0)
    SetRegistersOp::create(b, occupancy.kept, /*takes=*/false);
  if (!tiling.hasLanesCopy())
    return workgroup.branch(isEqual(workgroup.getThread(), tiling.threads), {},
                            [&] { loadTiles(); });
  loadTiles();
  AwaitCopiesOp::create(b, 0, 0);
}

void tile::buildRingProducts(Grid &grid, const ProductTiling &tiling,
                             SumConsumer finish) {
  Ring ring(grid, tiling);
  grid.workgroup.divideWaves(
      tiling.threads, [&] { ring.buildMultipliers(finish); },
      [&] { ring.buildLoaders(); });
}
