//===- Attention.cpp - Two matmuls around an online softmax ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A workgroup keeps its accumulator in registers, and its queries too if they
// fit. Keys and values pass through shared memory. Each step's P is relative to
// the row maximum so far, and the accumulator is rescaled when that grows.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "MainLoops.h"
#include "SharedOperands.h"
#include "WarpSpecialized.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

namespace {
/// One of the two matmuls, whose second operand is in shared memory.
struct ChainedMatmul {
  ChainedMatmul(Workgroup &whole, const AttentionTiling &both, int number)
      : tiling(both.tilings[number]), workgroup(whole, both.matmuls[number]),
        staging(workgroup, tiling) {}

  /// Adds a step's product to `acc`, or if that is null to zero. `getHeld`
  /// gives a slice of a first operand that does not come with the step.
  Value multiply(function_ref<Value(int)> getHeld, Int buffer, Value acc);

  const MatmulTiling &tiling;
  Workgroup workgroup;
  SharedOperands staging;
};

class Attention {
public:
  Attention(Workgroup &workgroup, const AttentionTiling &tiling);

  void buildMultistage(AccumulatorConsumer finish);
  void buildWarpSpecialized(AccumulatorConsumer finish);

private:
  /// Moves `Q K^T` to the keys of step `number`, and returns both matmuls' own
  /// steps.
  std::array<Step, 2> goTo(Int number);
  void start();
  Value hideKeys(Value scores);
  /// Updates the row maximum and the row sum, and rescales the accumulator.
  /// Returns P.
  Value updateSoftmax(Value qk);
  Value multiplyKeys(Int buffer, Value qk);
  /// `Q K^T` over all parts of the head but the last, or null if there is only
  /// one. `loaded` has the first part's tiles, and then the last one's.
  Value multiplyEarlierParts(Int number, LoadedStep &loaded);
  void multiplyValues(Value probabilities, Int buffer);
  /// Ends a step whose earlier parts of the head gave `qk`, if any did.
  void buildStep(Int number, Int buffer, Value qk = {});
  /// Gives a value for each row the accumulator's layout.
  Value broadcast(Value tile);
  void storeRows(Value tile, const Access &output);
  /// The accumulator over the row sum, or with split-KV as it is.
  Value conclude();
  Value fold(FoldKind kind, Value tile, ValueRange onto, bool acrossLanes);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const KernelSpec &attention;
  const AttentionTiling &tiling;
  ChainedMatmul scores, values;
  const Layout &scoreLayout;
  Layout rowLayout;
  Type f32, probabilityType;
  int stepKeys;
  /// The tiles of keys that fall to this workgroup.
  Workgroup::Range steps;
  Value sharedProbabilities;
  Elements queries;
  /// The online softmax's row maximum, a lane's share of its row sum, and `P
  /// V`.
  Value rowMax, rowSum, acc;
};
} // namespace

Value ChainedMatmul::multiply(function_ref<Value(int)> getHeld, Int buffer,
                              Value acc) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const Instruction &instruction = tiling.mma.instruction;
  bool overwrites = !acc, holds = workgroup.spec.holdsFirstOperand();
  if (overwrites)
    acc = workgroup.splat(tiling.layouts.acc, b.getF32FloatAttr(0));
  auto slices = llvm::seq(tiling.tile[2] / tiling.sliceDepth);
  if (instruction.readsShared()) {
    Elements first = holds ? llvm::map_to_vector(slices, getHeld)
                           : Elements{staging.shared[0]};
    acc = WgmmaOp::create(b, instruction.name, instruction.aType,
                          instruction.bType, staging.shared[1],
                          buffer.get(b, b.getI32Type()), acc, first,
                          /*transposed=*/true, overwrites);
    return WgmmaWaitOp::create(b, acc.getType(), 0, acc).getResult();
  }
  for (int slice : slices) {
    Tiles tiles = staging.read(buffer, slice);
    acc =
        MmaOp::create(b, instruction.name, instruction.aType, instruction.bType,
                      tiles[1], holds ? getHeld(slice) : tiles[0], acc,
                      /*scales=*/ValueRange(), /*transposed=*/true);
    // LLVM would read many slices ahead, and spill.
    if (!instruction.isMatrix())
      SchedBarrierOp::create(b);
  }
  return acc;
}

Attention::Attention(Workgroup &workgroup, const AttentionTiling &tiling)
    : workgroup(workgroup), b(workgroup.b), attention(workgroup.spec),
      tiling(tiling), scores(workgroup, tiling, 0),
      values(workgroup, tiling, 1), scoreLayout(scores.tiling.layouts.acc),
      rowLayout(scoreLayout.collapse(1)), f32(b.getF32Type()),
      probabilityType(values.tiling.mma.getHeldType(0)),
      stepKeys(values.tiling.tile[2]) {
  Int keys = workgroup.indices.evaluate(attention.getExtent(AxisKind::Step));
  if (attention.isCausal)
    keys = min(keys, workgroup.origin[0] + values.tiling.tile[0]);
  steps.end = ceilDiv(keys, stepKeys);
  for (unsigned axis : attention.getAxes(AxisKind::Split)) {
    AffineExpr share = attention.getExtent(AxisKind::Step)
                           .ceilDiv(stepKeys)
                           .ceilDiv(attention.axes[axis].extent);
    steps.begin = workgroup.point[axis] * workgroup.indices.evaluate(share);
    steps.end = min(steps.end, steps.begin + workgroup.indices.evaluate(share));
  }
  if (!tiling.stagesProbabilities)
    return;
  SharedLayout layout;
  layout.shape = scoreLayout.getShape();
  layout.elementBytes = plan::getStorageBytes(probabilityType);
  layout.panel = stepKeys;
  wave::findSwizzle(layout, workgroup.target,
                    SharedAccess(layout, values.tiling.layouts.operands[0]),
                    nullptr);
  sharedProbabilities = workgroup.allocate(layout.getType(probabilityType),
                                           values.tiling.sharedAlignment);
}

std::array<Step, 2> Attention::goTo(Int number) {
  scores.workgroup.origin[1] = number * stepKeys;
  return {Step{0}, Step{scores.workgroup.origin[1]}};
}

void Attention::start() {
  const KernelSpec &matmul = scores.workgroup.spec;
  if (matmul.holdsFirstOperand())
    for (int k = 0; k < scores.tiling.tile[2]; k += scores.tiling.sliceDepth)
      queries.push_back(scores.workgroup.load(
          matmul.operands[0], scores.tiling.layouts.operands[0], {k}));
  rowMax = workgroup.splat(rowLayout, b.getF32FloatAttr(-INFINITY));
  rowSum = workgroup.splat(rowLayout, b.getF32FloatAttr(0));
  acc = workgroup.splat(values.tiling.layouts.acc, b.getF32FloatAttr(0));
}

/// Masks the keys past the end, and past a causal row's own.
Value Attention::hideKeys(Value tile) {
  const KernelSpec &matmul = scores.workgroup.spec;
  Int end = scores.workgroup.origin[1] + stepKeys;
  Int isClear =
      matmul.isWholeTiles(AxisKind::N)
          ? 1
          : isAtMost(end,
                     workgroup.indices.evaluate(matmul.getExtent(AxisKind::N)));
  AffineExpr key = b.getAffineDimExpr(matmul.getAxes(AxisKind::N).front()),
             zero = b.getAffineConstantExpr(0);
  View visible = {{key, {}, zero}};
  if (attention.isCausal) {
    SmallVector<unsigned> rows = matmul.getAxes(AxisKind::M);
    visible.push_back(
        {(rows.empty() ? zero : b.getAffineDimExpr(rows.back())) - key,
         matmul.getExtent(AxisKind::M), zero});
    isClear = isClear && isAtMost(end, workgroup.origin[0] + 1);
  }
  if (!isClear.is(1))
    workgroup.branch(!isClear, tile, [&] {
      tile = workgroup.fill(
          tile, createFloat(b, f32, -INFINITY),
          scores.workgroup.locate(visible, {AxisKind::M, AxisKind::N}));
    });
  return tile;
}

Value Attention::fold(FoldKind kind, Value tile, ValueRange onto,
                      bool acrossLanes) {
  // A NaN that the maximum loses is still in P.
  return wave::ReduceOp::create(b, rowLayout.getType(f32), kind, tile, onto,
                                ValueRange(), {false, true}, acrossLanes,
                                /*quiet=*/true)
      .getResult(0);
}

static Value multiplyElements(ImplicitLocOpBuilder &b, ValueRange x) {
  return arith::MulFOp::create(b, x[0], x[1]);
}

static Value getProbability(ImplicitLocOpBuilder &b, ValueRange x) {
  return createProbability(b, x[0], x[1]);
}

Value Attention::updateSoftmax(Value qk) {
  Elements tiles = {qk};
  for (const Access &input : scores.workgroup.spec.inputs)
    tiles.push_back(scores.workgroup.loadCompact(input, scoreLayout));
  Value scoresLog2 = hideKeys(workgroup.map(
      tiles, scoreLayout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        return inlineBody(b, *attention.score.body, elements).front();
      }));

  Value before = std::exchange(
      rowMax, fold(FoldKind::Max, scoresLog2, rowMax, /*acrossLanes=*/true));
  Value rescale = workgroup.map({before, rowMax}, rowLayout, getProbability);
  Value probabilities =
      workgroup.map({scoresLog2, rowMax}, scoreLayout, getProbability);
  rowSum = fold(FoldKind::Sum, probabilities,
                workgroup.map({rowSum, rescale}, rowLayout, multiplyElements),
                /*acrossLanes=*/false);
  acc = workgroup.map({acc, broadcast(rescale)}, values.tiling.layouts.acc,
                      multiplyElements);
  return workgroup.map(probabilities, scoreLayout,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(b, x[0], f32, probabilityType);
                       });
}

Value Attention::multiplyKeys(Int buffer, Value qk) {
  return scores.multiply([&](int slice) { return queries[slice]; }, buffer, qk);
}

void Attention::multiplyValues(Value probabilities, Int buffer) {
  Type type = values.tiling.layouts.operands[0].getType(
      getElementTypeOrSelf(probabilities));
  Value first = Int(0).get(b, b.getI32Type());
  if (sharedProbabilities) {
    StoreSharedOp::create(b, probabilities, sharedProbabilities, first);
    BarrierOp::create(b);
  }
  auto getSlice = [&](int slice) -> Value {
    int k = slice * values.tiling.sliceDepth;
    if (sharedProbabilities)
      return LoadSharedOp::create(b, type, ReadKind::Plain, sharedProbabilities,
                                  first, k);
    return SliceOp::create(b, type, probabilities, {0, k});
  };
  acc = values.multiply(getSlice, buffer, acc);
}

void Attention::buildStep(Int number, Int buffer, Value qk) {
  goTo(number);
  multiplyValues(updateSoftmax(multiplyKeys(buffer, qk)), buffer);
}

void Attention::storeRows(Value tile, const Access &output) {
  workgroup.store(broadcast(tile), output.source,
                  workgroup.locateRows(output, AxisKind::N));
}

Value Attention::broadcast(Value tile) {
  return BroadcastOp::create(
      b, values.tiling.layouts.acc.collapse(1).getType(f32), tile);
}

Value Attention::conclude() {
  rowSum = fold(FoldKind::Sum, rowSum, {}, /*acrossLanes=*/true);
  if (!attention.rowStatistics.empty()) {
    storeRows(rowMax, attention.rowStatistics[0]);
    storeRows(rowSum, attention.rowStatistics[1]);
    return acc;
  }
  Value inverse = workgroup.map(rowSum, rowLayout,
                                [](ImplicitLocOpBuilder &b, ValueRange x) {
                                  return invertRowSum(b, x[0]);
                                });
  return workgroup.map({acc, broadcast(inverse)}, values.tiling.layouts.acc,
                       multiplyElements);
}

Value Attention::multiplyEarlierParts(Int number, LoadedStep &loaded) {
  int depth = scores.tiling.tile[2];
  Int last =
      workgroup.indices.evaluate(attention.getExtent(AxisKind::K)) - depth;
  if (isAtMost(last, 0).is(1))
    return nullptr;
  goTo(number);
  Value qk = workgroup.splat(scoreLayout, b.getF32FloatAttr(0));
  SmallVector<Value *> carried(llvm::make_pointer_range(loaded));
  carried.push_back(&qk);
  workgroup.loop({0, last, depth}, carried, {}, [&](Int k) {
    BarrierOp::create(b);
    scores.staging.stage(loaded, {k}, /*staysWithinK=*/false, /*buffer=*/0);
    BarrierOp::create(b);
    loaded = scores.staging.load({k + depth}, /*enabled=*/1,
                                 /*staysWithinK=*/false);
    SchedBarrierOp::create(b);
    qk = multiplyKeys(/*buffer=*/0, qk);
  });
  return qk;
}

void Attention::buildMultistage(AccumulatorConsumer finish) {
  std::array matmuls = {&scores, &values};
  std::array<LoadedStep, 2> loaded;
  auto fetch = [&](Int number) {
    for (auto [tiles, matmul, step] :
         llvm::zip_equal(loaded, matmuls, goTo(number)))
      tiles = matmul->staging.load(step, isLess(number, steps.end),
                                   /*staysWithinK=*/false);
  };
  start();
  fetch(steps.begin);
  SmallVector<Value *> carried = {&rowMax, &rowSum, &acc};
  for (LoadedStep &tiles : loaded)
    llvm::append_range(carried, llvm::make_pointer_range(tiles));
  workgroup.loop(steps, carried, {}, [&](Int number) {
    Value earlier = multiplyEarlierParts(number, loaded[0]);
    BarrierOp::create(b);
    for (auto [tiles, matmul, step] :
         llvm::zip_equal(loaded, matmuls, goTo(number)))
      matmul->staging.stage(tiles, step, /*staysWithinK=*/false,
                            /*buffer=*/0);
    BarrierOp::create(b);
    fetch(number + 1);
    SchedBarrierOp::create(b);
    buildStep(number, /*buffer=*/0, earlier);
  });
  finish(conclude());
}

void Attention::buildWarpSpecialized(AccumulatorConsumer finish) {
  MbarrierPipeline pipeline(workgroup, scores.tiling);
  bool trades = tiling.tradesRegisters();
  auto buildConsumers = [&] {
    if (trades)
      SetMaxRegistersOp::create(b, AttentionTiling::kRegistersBesideProducers,
                                /*takes=*/true);
    start();
    workgroup.loop(steps, {&rowMax, &rowSum, &acc},
                   {&pipeline.buffer, &pipeline.parity}, [&](Int number) {
                     pipeline.awaitFull();
                     buildStep(number, pipeline.buffer);
                     pipeline.release(pipeline.buffer);
                     pipeline.advance();
                   });
    finish(conclude());
  };
  auto fillNext = [&](Int number) {
    pipeline.fill([&] {
      for (auto [matmul, step] :
           llvm::zip_equal(std::array{&scores, &values}, goTo(number)))
        matmul->staging.copyByTma(step, pipeline.buffer, pipeline.mbarriers,
                                  /*operands=*/1);
    });
  };
  workgroup.divideWaves(scores.tiling.threads, buildConsumers, [&] {
    if (trades)
      SetMaxRegistersOp::create(b, AttentionTiling::kProducerRegisters,
                                /*takes=*/false);
    pipeline.buildProducers([&] {
      // The queries arrive with the first keys, if there are any.
      workgroup.branch(isLess(steps.begin, steps.end), {}, [&] {
        scores.staging.copyByTma(Step{0}, /*buffer=*/0, pipeline.mbarriers,
                                 /*operands=*/0);
      });
      workgroup.loop(steps, {}, {&pipeline.buffer, &pipeline.parity}, fillNext);
    });
  });
}

void wave::buildAttention(Workgroup &workgroup, const AttentionTiling &tiling,
                          AccumulatorConsumer finish) {
  // The last rows have the most to do, and so start first.
  const KernelSpec &spec = workgroup.spec;
  if (spec.isCausal)
    workgroup.origin[0] =
        (workgroup.indices.evaluate(spec.countTiles(AxisKind::M)) - 1) *
            spec.schedule.tile[0] -
        workgroup.origin[0];
  Attention attention(workgroup, tiling);
  if (tiling.tilings[0].mma.isWarpSpecialized)
    attention.buildWarpSpecialized(finish);
  else
    attention.buildMultistage(finish);
}
