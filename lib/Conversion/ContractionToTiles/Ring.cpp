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

#include "Ring.h"

#include "Operands.h"
#include "Sums.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Ring::Ring(Workgroup &workgroup, const ProductTiling &tiling, int offset)
    : workgroup(workgroup), b(workgroup.b), tiling(tiling),
      // One thread can run the engine, but it takes a wave to find a group.
      loaders(tiling.hasLanesCopy()               ? tiling.loaderThreads
              : workgroup.contraction.hasGroups() ? workgroup.target.waveSize
                                                  : 1) {
  signals = AllocSharedOp::create(
      b,
      SharedType::get(b.getContext(), 2 * tiling.buffers, 1, b.getI64Type(),
                      /*buffers=*/1, /*fast=*/1, /*panel=*/1, {}),
      offset);
  workgroup.branch(isEqual(workgroup.getThread(), 0), {}, [&] {
    for (int number : llvm::seq(tiling.buffers)) {
      InitSignalOp::create(b, signals, get(number), loaders);
      InitSignalOp::create(b, signals, get(number + tiling.buffers),
                           tiling.threads / workgroup.target.waveSize);
    }
  });
  BarrierOp::create(b);
}

void Ring::awaitFull() {
  Value own = get(buffer);
  AwaitSignalOp::create(b, signals, own, get(parity), tiling.hasLanesCopy());
}

void Ring::giveBack(Int number, Int enabled) {
  Value speaks =
      (isEqual(workgroup.getThread() % workgroup.target.waveSize, 0) && enabled)
          .getBool(b);
  ArriveOp::create(b, signals, get(number + tiling.buffers), speaks);
}

void Ring::advance() {
  Int wraps = isEqual(buffer, tiling.buffers - 1);
  parity = select(wraps, parity ^ 1, parity);
  buffer = select(wraps, 0, buffer + 1);
}

void Ring::buildLoaders(function_ref<void()> buildLoads) {
  buffer = parity = 0;
  if (!tiling.hasLanesCopy())
    return workgroup.branch(
        isLess(workgroup.getThread(), tiling.threads + loaders), {},
        buildLoads);
  buildLoads();
  AwaitCopiesOp::create(b, 0, 0);
}

void Ring::fill(function_ref<void()> copyByEngine,
                function_ref<void()> copyByLanes, Int enabled) {
  workgroup.branch(enabled, {}, [&] {
    // The round before the first counts as ended.
    Value empty = get(buffer + tiling.buffers);
    AwaitSignalOp::create(b, signals, empty, get(parity ^ 1));
    workgroup.branch(
        loaders == 1 ? 1 : isEqual(workgroup.getThread(), tiling.threads), {},
        copyByEngine);
    if (copyByLanes)
      copyByLanes();
    Value full = get(buffer);
    ArriveOp::create(b, signals, full, Int(1).getBool(b),
                     tiling.hasCopy(CopyKind::Direct));
  });
  std::array before = {buffer, parity};
  advance();
  buffer = select(enabled, buffer, before[0]);
  parity = select(enabled, parity, before[1]);
}

static Value multiplyTile(Workgroup &workgroup, const ProductTiling &tiling,
                          Operands &operands, Ring &ring) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const Instruction &instruction = tiling.multiplier.instruction;
  int fastSide = tiling.multiplier.fastSide;
  Value sum = workgroup.splat(tiling.layouts.sum,
                              b.getZeroAttr(workgroup.contraction.sumType));
  // Otherwise LLVM sets the zeros again beside an empty loop, and ptxas may
  // take that for a write while multiplies are under way.
  sum = AwaitMultipliesOp::create(b, sum.getType(), 0, sum).getResult(0);
  // A buffer is given back while the next one's multiplies keep the unit busy.
  Int previous = 0, count = Steps(workgroup).count;
  workgroup.loop({0, count}, &sum, {&ring.buffer, &ring.parity, &previous},
                 [&](Int number) {
                   ring.awaitFull();
                   sum = MultiplySharedOp::create(
                       b, instruction.name, instruction.aType,
                       instruction.bType, operands.shared[fastSide],
                       ring.buffer.get(b, b.getI32Type()), sum,
                       operands.shared[1 - fastSide], fastSide == 1);
                   AwaitMultipliesOp::create(b, TypeRange(), 1, ValueRange());
                   ring.giveBack(previous, isLess(0, number));
                   previous = ring.buffer;
                   ring.advance();
                 });
  sum = AwaitMultipliesOp::create(b, sum.getType(), 0, sum).getResult(0);
  ring.giveBack(previous, isLess(0, count));
  return sum;
}

static void loadTile(Workgroup &workgroup, Operands &operands, Ring &ring) {
  Steps steps(workgroup);
  Step step = steps.getStep(steps.begin);
  SmallVector<Int *> counters = {&ring.buffer, &ring.parity};
  llvm::append_range(counters, llvm::make_pointer_range(step));
  workgroup.loop({0, steps.count}, {}, counters, [&](Int) {
    ring.fill([&] { operands.copyByEngine(step, ring.buffer, ring.signals); },
              [&] {
                operands.copy(step, /*enabled=*/1, /*staysWithinK=*/false,
                              ring.buffer);
              });
    steps.advance(step);
  });
}

/// For factors that pass through registers, which hold a few steps.
static void stageTile(Workgroup &workgroup, const ProductTiling &tiling,
                      Operands &operands, Ring &ring) {
  Steps steps(workgroup);
  Step fetching = steps.getStep(steps.begin), landing = fetching;
  auto fetch = [&](Int number) {
    LoadedStep tiles = operands.load(fetching, isLess(number, steps.count),
                                     /*staysWithinK=*/false);
    steps.advance(fetching);
    return tiles;
  };
  int held = tiling.heldSteps;
  auto queue = llvm::map_to_vector(llvm::seq(held), fetch);

  SmallVector<Value *> carried;
  for (LoadedStep &tiles : queue)
    llvm::append_range(carried, llvm::make_pointer_range(tiles));
  SmallVector<Int *> counters = {&ring.buffer, &ring.parity};
  for (Step *step : {&fetching, &landing})
    llvm::append_range(counters, llvm::make_pointer_range(*step));
  workgroup.loop({0, steps.count, held}, carried, counters, [&](Int first) {
    for (auto [i, tiles] : llvm::enumerate(queue)) {
      Int number = first + i, exists = i == 0 || (steps.count % held).is(0)
                                           ? 1
                                           : isLess(number, steps.count);
      ring.fill(
          [&] { operands.copyByEngine(landing, ring.buffer, ring.signals); },
          [&] {
            operands.stage(tiles, landing, /*staysWithinK=*/false, ring.buffer);
          },
          exists);
      steps.advance(landing);
      llvm::copy(fetch(number + held), tiles.begin());
    }
  });
}

void tile::buildRingProducts(Grid &grid, const ProductTiling &tiling,
                             SumConsumer finish) {
  Workgroup &workgroup = grid.workgroup;
  Operands operands(workgroup, tiling);
  Occupancy occupancy(tiling, workgroup.target);
  Ring ring(workgroup, tiling, tiling.sharedOffsets[2]);
  std::array place = {&ring.buffer, &ring.parity};
  workgroup.divideWaves(
      tiling.threads,
      [&] {
        if (occupancy.kept != 0)
          SetRegistersOp::create(workgroup.b, occupancy.available,
                                 /*takes=*/true);
        grid.forEachTile(place, [&] {
          finish(multiplyTile(workgroup, tiling, operands, ring));
        });
      },
      [&] {
        if (occupancy.kept != 0)
          SetRegistersOp::create(workgroup.b, occupancy.kept, /*takes=*/false);
        ring.buildLoaders([&] {
          grid.forEachTile(place, [&] {
            if (tiling.hasCopy(CopyKind::Registers))
              return stageTile(workgroup, tiling, operands, ring);
            loadTile(workgroup, operands, ring);
          });
        });
      });
}
