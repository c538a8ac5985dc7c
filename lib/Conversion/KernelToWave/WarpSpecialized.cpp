//===- WarpSpecialized.cpp - Matmuls behind their producers ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each buffer has two mbarriers: producers say that it is full, and the waves
// that multiply that it is empty. Nothing else joins them, so producers go on
// to the next tile during an epilogue.
//
//===----------------------------------------------------------------------===//

#include "WarpSpecialized.h"

#include "MainLoops.h"
#include "SharedOperands.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

MbarrierPipeline::MbarrierPipeline(Workgroup &workgroup,
                                   const MatmulTiling &tiling)
    : workgroup(workgroup), b(workgroup.b), tiling(tiling),
      // One thread can run TMA, but it takes a wave to find a group.
      producers(tiling.hasLanesCopy()        ? tiling.producerThreads
                : workgroup.spec.hasGroups() ? workgroup.target.waveSize
                                             : 1) {
  mbarriers = workgroup.allocate(
      SharedType::get(b.getContext(), 2 * tiling.buffers, 1, b.getI64Type(),
                      /*buffers=*/1, /*fast=*/1, /*panel=*/1, {}));
  workgroup.branch(isEqual(workgroup.getThread(), 0), {}, [&] {
    for (int number : llvm::seq(tiling.buffers)) {
      MbarrierInitOp::create(b, mbarriers, get(number), producers);
      MbarrierInitOp::create(b, mbarriers, get(number + tiling.buffers),
                             tiling.threads / workgroup.target.waveSize);
    }
  });
  BarrierOp::create(b);
}

void MbarrierPipeline::awaitFull() {
  Value own = get(buffer);
  MbarrierWaitOp::create(b, mbarriers, own, get(parity), tiling.hasLanesCopy());
}

void MbarrierPipeline::release(Int number, Int enabled) {
  Value speaks =
      (isEqual(workgroup.getThread() % workgroup.target.waveSize, 0) && enabled)
          .getBool(b);
  MbarrierArriveOp::create(b, mbarriers, get(number + tiling.buffers), speaks);
}

void MbarrierPipeline::advance() {
  Int wraps = isEqual(buffer, tiling.buffers - 1);
  parity = select(wraps, parity ^ 1, parity);
  buffer = select(wraps, 0, buffer + 1);
}

void MbarrierPipeline::buildProducers(function_ref<void()> buildLoads) {
  buffer = parity = 0;
  if (!tiling.hasLanesCopy())
    return workgroup.branch(
        isLess(workgroup.getThread(), tiling.threads + producers), {},
        buildLoads);
  buildLoads();
  AsyncWaitOp::create(b, 0, 0);
}

void MbarrierPipeline::fill(function_ref<void()> copyByTma,
                            function_ref<void()> copyByLanes, Int enabled) {
  workgroup.branch(enabled, {}, [&] {
    // The phase before the first counts as ended.
    Value empty = get(buffer + tiling.buffers);
    MbarrierWaitOp::create(b, mbarriers, empty, get(parity ^ 1));
    workgroup.branch(
        producers == 1 ? 1 : isEqual(workgroup.getThread(), tiling.threads), {},
        copyByTma);
    if (copyByLanes)
      copyByLanes();
    Value full = get(buffer);
    MbarrierArriveOp::create(b, mbarriers, full, Int(1).getBool(b),
                             tiling.hasCopy(CopyKind::Direct));
  });
  std::array before = {buffer, parity};
  advance();
  buffer = select(enabled, buffer, before[0]);
  parity = select(enabled, parity, before[1]);
}

static Value multiplyTile(Workgroup &workgroup, const MatmulTiling &tiling,
                          SharedOperands &staging, MbarrierPipeline &pipeline) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const Instruction &instruction = tiling.mma.instruction;
  int fastSide = tiling.mma.fastSide;
  Value acc = workgroup.splat(tiling.layouts.acc,
                              b.getZeroAttr(workgroup.spec.accType));
  // Otherwise LLVM sets the zeros again beside an empty loop, and ptxas may
  // take that for a write while multiplies are under way.
  acc = WgmmaWaitOp::create(b, acc.getType(), 0, acc).getResult();
  // A buffer is given back while the next one's multiplies keep the CU busy.
  Int previous = 0, count = Steps(workgroup).count;
  workgroup.loop(
      {0, count}, &acc, {&pipeline.buffer, &pipeline.parity, &previous},
      [&](Int number) {
        pipeline.awaitFull();
        acc = WgmmaOp::create(b, instruction.name, instruction.aType,
                              instruction.bType, staging.shared[fastSide],
                              pipeline.buffer.get(b, b.getI32Type()), acc,
                              staging.shared[1 - fastSide], fastSide == 1);
        WgmmaWaitOp::create(b, Type(), 1, Value());
        pipeline.release(previous, isLess(0, number));
        previous = pipeline.buffer;
        pipeline.advance();
      });
  acc = WgmmaWaitOp::create(b, acc.getType(), 0, acc).getResult();
  pipeline.release(previous, isLess(0, count));
  return acc;
}

static void loadTile(Workgroup &workgroup, SharedOperands &staging,
                     MbarrierPipeline &pipeline) {
  Steps steps(workgroup);
  Step step = steps.getStep(steps.begin);
  SmallVector<Int *> counters = {&pipeline.buffer, &pipeline.parity};
  llvm::append_range(counters, llvm::make_pointer_range(step));
  workgroup.loop({0, steps.count}, {}, counters, [&](Int) {
    pipeline.fill(
        [&] { staging.copyByTma(step, pipeline.buffer, pipeline.mbarriers); },
        [&] {
          staging.copy(step, /*enabled=*/1, /*staysWithinK=*/false,
                       pipeline.buffer);
        });
    steps.advance(step);
  });
}

/// For operands that pass through registers, which hold a few steps.
static void stageTile(Workgroup &workgroup, const MatmulTiling &tiling,
                      SharedOperands &staging, MbarrierPipeline &pipeline) {
  Steps steps(workgroup);
  Step fetching = steps.getStep(steps.begin), landing = fetching;
  auto fetch = [&](Int number) {
    LoadedStep tiles = staging.load(fetching, isLess(number, steps.count),
                                    /*staysWithinK=*/false);
    steps.advance(fetching);
    return tiles;
  };
  int held = tiling.heldSteps;
  auto queue = llvm::map_to_vector(llvm::seq(held), fetch);

  SmallVector<Value *> carried;
  for (LoadedStep &tiles : queue)
    llvm::append_range(carried, llvm::make_pointer_range(tiles));
  SmallVector<Int *> counters = {&pipeline.buffer, &pipeline.parity};
  for (Step *step : {&fetching, &landing})
    llvm::append_range(counters, llvm::make_pointer_range(*step));
  workgroup.loop({0, steps.count, held}, carried, counters, [&](Int first) {
    for (auto [i, tiles] : llvm::enumerate(queue)) {
      Int number = first + i, exists = i == 0 || (steps.count % held).is(0)
                                           ? 1
                                           : isLess(number, steps.count);
      pipeline.fill(
          [&] {
            staging.copyByTma(landing, pipeline.buffer, pipeline.mbarriers);
          },
          [&] {
            staging.stage(tiles, landing, /*staysWithinK=*/false,
                          pipeline.buffer);
          },
          exists);
      steps.advance(landing);
      llvm::copy(fetch(number + held), tiles.begin());
    }
  });
}

void wave::buildWarpSpecializedMatmul(Grid &grid, const MatmulTiling &tiling,
                                      AccumulatorConsumer finish) {
  Workgroup &workgroup = grid.workgroup;
  SharedOperands staging(workgroup, tiling);
  Occupancy occupancy(tiling, workgroup.target);
  MbarrierPipeline pipeline(workgroup, tiling);
  std::array place = {&pipeline.buffer, &pipeline.parity};
  workgroup.divideWaves(
      tiling.threads,
      [&] {
        if (occupancy.kept != 0)
          SetMaxRegistersOp::create(workgroup.b, occupancy.available,
                                    /*takes=*/true);
        grid.forEachTile(place, [&] {
          finish(multiplyTile(workgroup, tiling, staging, pipeline));
        });
      },
      [&] {
        if (occupancy.kept != 0)
          SetMaxRegistersOp::create(workgroup.b, occupancy.kept,
                                    /*takes=*/false);
        pipeline.buildProducers([&] {
          grid.forEachTile(place, [&] {
            if (tiling.hasCopy(CopyKind::Registers))
              return stageTile(workgroup, tiling, staging, pipeline);
            loadTile(workgroup, staging, pipeline);
          });
        });
      });
}
