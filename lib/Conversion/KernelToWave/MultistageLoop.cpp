//===- MultistageLoop.cpp - A main loop between barriers ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// While one step's tiles are multiplied from shared memory, those of the next
// `prefetch` steps are on their way:
//
//     through registers                     copied directly
//
//     for each step i:                      for each step i:
//       load(i + prefetch)                    copy(i + prefetch)
//       multiply(i)                           multiply(i)
//       barrier, if there is one buffer       wait for copy(i + 1)
//       stage(i + 1)                          barrier
//       barrier
//
// Loads past the last step are disabled and give zeros, so the loop needs no
// second copy to drain it. Producers run the same loop without the multiplies,
// and the other waves without the loads. `ck-overlap-loops` refines the order.
//
//===----------------------------------------------------------------------===//

#include "MainLoops.h"
#include "SharedOperands.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

namespace {
/// One tile's main loop, as producers, consumers or waves that are both see it.
class MultistageLoop {
public:
  MultistageLoop(Workgroup &workgroup, const MatmulTiling &tiling,
                 SharedOperands &staging, bool loads, bool multiplies)
      : workgroup(workgroup), b(workgroup.b), tiling(tiling), staging(staging),
        loads(loads), multiplies(multiplies), steps(workgroup) {}

  /// Returns the accumulator, if these waves have one.
  Value build();

private:
  /// Starts to bring step `number` of the workgroup's, which is `fetching`.
  void fetch(Int number, Int into, bool isFirst = false);
  /// Makes the oldest step that was fetched ready to be read after a barrier.
  void land(Int into, bool isFirst = false);
  void advance(Step &step, bool isFirst);
  /// Starts to load the block scales of step `number`, and returns the last
  /// ones.
  LoadedStep fetchScales(Int number, bool isFirst = false);
  void multiply(Tiles slices, ArrayRef<Value> sliceScales);
  void buildStep(Int number, bool mayBeBeyond);
  void buildLoop();

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const MatmulTiling &tiling;
  SharedOperands &staging;
  bool loads, multiplies;
  Steps steps;
  /// Without step axes only the last tile can cross the end of k. Taking it
  /// first keeps its masks, and its narrow loads, out of the loop.
  bool takesLastFirst = false;
  int copiesPerStep = 0;

  /// The matmul's accumulator, and then the operands' row sums that zero points
  /// need.
  SmallVector<Value> accs;
  /// Loaded tiles, oldest first.
  SmallVector<LoadedStep> queue;
  LoadedStep scales;
  Step fetching, landing, scaling;
  /// The buffer that is being read, and the one before it.
  Int buffer, previous;
};
} // namespace

void MultistageLoop::advance(Step &step, bool isFirst) {
  if (isFirst && takesLastFirst)
    step = steps.getStep(steps.begin);
  else
    steps.advance(step);
}

void MultistageLoop::fetch(Int number, Int into, bool isFirst) {
  if (!loads)
    return;
  Int enabled = isLess(number, steps.count);
  bool staysWithinK = takesLastFirst && !isFirst;
  if (tiling.copies())
    copiesPerStep = staging.copy(fetching, enabled, staysWithinK, into);
  else if (isFirst || !enabled.is(0))
    queue.push_back(staging.load(fetching, enabled, staysWithinK));
  advance(fetching, isFirst);
}

void MultistageLoop::land(Int into, bool isFirst) {
  if (!loads)
    return;
  if (tiling.copies()) {
    AsyncWaitOp::create(b, tiling.prefetch - 1, copiesPerStep);
    return;
  }
  staging.stage(queue.front(), landing, takesLastFirst && !isFirst, into);
  queue.erase(queue.begin());
  advance(landing, isFirst);
}

LoadedStep MultistageLoop::fetchScales(Int number, bool isFirst) {
  if (!multiplies || !tiling.mma.isScaled)
    return {};
  LoadedStep last = std::exchange(
      scales, staging.loadScales(scaling, isLess(number, steps.count)));
  advance(scaling, isFirst);
  return last;
}

void MultistageLoop::multiply(Tiles slices, ArrayRef<Value> sliceScales) {
  Value *acc = accs.begin();
  auto accumulate = [&](Tiles tiles) {
    const Instruction &instruction = tiling.mma.instruction;
    int fastSide = tiling.mma.fastSide;
    Elements ordered;
    if (!sliceScales.empty())
      ordered = {sliceScales[fastSide], sliceScales[1 - fastSide]};
    *acc = MmaOp::create(b, instruction.name, instruction.aType,
                         instruction.bType, tiles[fastSide],
                         tiles[1 - fastSide], *acc, ordered, fastSide == 1);
    ++acc;
  };
  accumulate(slices);
  for (int operand : {0, 1}) {
    if (!staging.zeroPoints.needsSums(operand))
      continue;
    Tiles withOnes = slices;
    withOnes[1 - operand] =
        workgroup.splat(tiling.layouts.operands[1 - operand].broadcast(0),
                        b.getOneAttr(tiling.mma.getHeldType(1 - operand)));
    accumulate(withOnes);
  }
}

void MultistageLoop::buildStep(Int number, bool mayBeBeyond) {
  bool isLast = isEqual(number + 1, steps.count).is(1);
  LoadedStep stepScales = isLast ? scales : fetchScales(number + 1);
  auto getScales = [&](int slice) {
    return ArrayRef(stepScales).take_front(2 * slice + 2).take_back(2);
  };
  if (!isLast) {
    fetch(number + tiling.prefetch, previous);
    if (loads)
      SchedBarrierOp::create(b);
  }

  // The last slice is multiplied while the next step lands.
  int slices = multiplies ? tiling.tile[2] / tiling.sliceDepth : 0;
  std::optional<Tiles> deferred;
  workgroup.branch(mayBeBeyond && multiplies ? isLess(number, steps.count) : 1,
                   accs, [&] {
                     for (int slice : llvm::seq(slices)) {
                       Tiles tiles = staging.read(buffer, slice);
                       if (slice + 1 < slices || mayBeBeyond || isLast)
                         multiply(tiles, getScales(slice));
                       else
                         deferred = tiles;
                     }
                   });
  if (isLast)
    return;

  previous = buffer;
  buffer = tiling.buffers == 1 ? 0
           : tiling.buffers == 2
               ? buffer ^ 1
               : select(isEqual(buffer, tiling.buffers - 1), 0, buffer + 1);
  if (tiling.buffers == 1)
    BarrierOp::create(b);
  if (!tiling.copies())
    land(buffer);
  if (deferred)
    multiply(*deferred, getScales(slices - 1));
  if (tiling.copies())
    land(buffer);
  BarrierOp::create(b);
}

void MultistageLoop::buildLoop() {
  // Registers cannot move while loads are on their way to them, so each set has
  // a step of its own in the body.
  int unrolled = tiling.copies() ? 1 : tiling.prefetch;
  // Steps replace the lists that hold these, so the loop carries a copy.
  auto getHeld = [&] {
    SmallVector<Value *> held(llvm::make_pointer_range(accs));
    for (LoadedStep &loaded : queue)
      llvm::append_range(held, llvm::make_pointer_range(loaded));
    llvm::append_range(held, llvm::make_pointer_range(scales));
    return held;
  };
  Elements carried =
      llvm::map_to_vector(getHeld(), [](Value *tile) { return *tile; });
  auto trade = [&] {
    for (auto [held, copy] : llvm::zip_equal(getHeld(), carried))
      std::swap(*held, copy);
  };
  SmallVector<Int *> counters;
  for (Step *step : {&fetching, &landing})
    llvm::append_range(counters, llvm::make_pointer_range(*step));
  if (!scales.empty())
    llvm::append_range(counters, llvm::make_pointer_range(scaling));
  if (unrolled % tiling.buffers != 0)
    counters.append({&buffer, &previous});

  // Steps past the end multiply zeros, unless something has changed those.
  bool isHarmless =
      (steps.count % unrolled).is(0) ||
      (!staging.zeroPoints.hasOffsets() && !workgroup.spec.hasPrologue());
  Operation *loop = workgroup.loop(
      {0, steps.count, unrolled},
      SmallVector<Value *>(llvm::make_pointer_range(carried)), counters,
      [&](Int number) {
        trade();
        for (int i : llvm::seq(unrolled))
          buildStep(number + i, /*mayBeBeyond=*/i > 0 && !isHarmless);
        trade();
      });
  trade();
  if (multiplies && tiling.overlap != OverlapKind::None) {
    loop->setAttr(
        WaveDialect::kOverlapAttrName,
        OverlapAttr::get(b.getContext(), tiling.overlap,
                         tiling.threads / workgroup.target.waveSize,
                         tiling.readRegisters +
                             Occupancy(tiling, workgroup.target).spare,
                         tiling.readsAhead));
  }
}

Value MultistageLoop::build() {
  const KernelSpec &spec = workgroup.spec;
  if (multiplies) {
    TypedAttr zero = b.getZeroAttr(spec.accType);
    accs.push_back(workgroup.splat(tiling.layouts.acc, zero));
    for (int operand : {0, 1})
      if (staging.zeroPoints.needsSums(operand))
        accs.push_back(
            workgroup.splat(tiling.layouts.acc.broadcast(1 - operand), zero));
  }

  takesLastFirst =
      spec.getAxes(AxisKind::Step).empty() && !spec.isWholeTiles(AxisKind::K);
  fetching = landing = scaling = steps.getStep(
      takesLastFirst ? max(steps.begin + steps.count - 1, 0) : steps.begin);

  previous = tiling.buffers - 1;
  fetchScales(0, /*isFirst=*/true);
  for (int number : llvm::seq(tiling.prefetch)) {
    fetch(number, number, /*isFirst=*/number == 0);
    if (tiling.copies() || number + 1 == tiling.prefetch)
      land(0, /*isFirst=*/true);
  }
  BarrierOp::create(b);

  int64_t count = steps.count.getConstant().value_or(INT64_MAX);
  if (count <= (tiling.copies() ? 1 : tiling.prefetch)) {
    for (int number : llvm::seq<int>(count))
      buildStep(number, /*mayBeBeyond=*/false);
  } else {
    buildLoop();
  }
  if (loads && tiling.copies())
    AsyncWaitOp::create(b, 0, copiesPerStep);
  if (!multiplies)
    return {};
  return staging.zeroPoints.correct(accs.front(), ArrayRef(accs).drop_front(),
                                    steps);
}

void wave::buildMultistageMatmul(Grid &grid, const MatmulTiling &tiling,
                                 AccumulatorConsumer finish) {
  Workgroup &workgroup = grid.workgroup;
  SharedOperands staging(workgroup, tiling);
  auto build = [&](bool loads, bool multiplies) {
    grid.forEachTile({}, [&] {
      if (grid.mayTakeSeveral())
        BarrierOp::create(workgroup.b);
      if (Value acc =
              MultistageLoop(workgroup, tiling, staging, loads, multiplies)
                  .build())
        finish(acc);
    });
  };
  if (tiling.producerThreads == 0)
    return build(/*loads=*/true, /*multiplies=*/true);
  workgroup.divideWaves(
      tiling.threads, [&] { build(/*loads=*/false, /*multiplies=*/true); },
      [&] { build(/*loads=*/true, /*multiplies=*/false); });
}
