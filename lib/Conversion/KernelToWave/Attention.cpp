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
#include "Generators.h"
#include "SharedOperands.h"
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

  const MatmulTiling &tiling;
  Workgroup workgroup;
  SharedOperands staging;
};

class Attention {
public:
  Attention(Workgroup &workgroup, const AttentionTiling &tiling);

  void build(AccumulatorConsumer finish);

private:
  /// Moves `Q K^T` to the keys of step `number`, and returns the step of `P V`.
  Step goTo(Int number);
  void start();
  Value hideKeys(Value scores);
  /// Updates the row maximum and the row sum, and rescales the accumulator.
  /// Returns P.
  Value updateSoftmax(Value qk);
  /// Adds to `qk`, or if that is null to zero.
  Value multiplyKeys(Value qk);
  void multiplyValues(Value probabilities);
  /// The main loop for a head that one step takes whole, and for a longer one.
  Operation *buildWholeHeads();
  Operation *buildHeadsInParts(Int parts);
  /// Multiplies each row of a tile by its value in `column`.
  Value scaleRows(Value tile, Value column);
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
  /// Of a value for each row, and of a lane's partial result for it.
  Layout rowLayout, partialLayout;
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

Attention::Attention(Workgroup &workgroup, const AttentionTiling &tiling)
    : workgroup(workgroup), b(workgroup.b), attention(workgroup.spec),
      tiling(tiling), scores(workgroup, tiling, 0),
      values(workgroup, tiling, 1), scoreLayout(scores.tiling.layouts.acc),
      rowLayout(scoreLayout.drop(1)), partialLayout(scoreLayout.collapse(1)),
      f32(b.getF32Type()), probabilityType(values.tiling.mma.getHeldType(0)),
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

Step Attention::goTo(Int number) {
  scores.workgroup.origin[1] = number * stepKeys;
  return {scores.workgroup.origin[1]};
}

void Attention::start() {
  const KernelSpec &matmul = scores.workgroup.spec;
  if (matmul.holdsFirstOperand())
    for (int k = 0; k < scores.tiling.tile[2]; k += scores.tiling.sliceDepth)
      queries.push_back(scores.workgroup.load(
          matmul.operands[0], scores.tiling.layouts.operands[0], {k}));
  else if (matmul.firstOperand == KernelSpec::Place::Shared)
    workgroup.produce(/*isAhead=*/false, [&] { scores.staging.stage(0, {0}); });
  rowMax = workgroup.splat(rowLayout, b.getF32FloatAttr(-INFINITY));
  rowSum = workgroup.splat(partialLayout, b.getF32FloatAttr(0));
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
  return wave::ReduceOp::create(
             b, (acrossLanes ? rowLayout : partialLayout).getType(f32), kind,
             tile, onto, ValueRange(), {false, true}, acrossLanes,
             /*quiet=*/true)
      .getResult(0);
}

static Value multiplyElements(ImplicitLocOpBuilder &b, ValueRange x) {
  return arith::MulFOp::create(b, x[0], x[1]);
}

Value Attention::scaleRows(Value tile, Value column) {
  Layout layout(tile.getType());
  return workgroup.map({tile, workgroup.broadcast(column, layout.collapse(1))},
                       layout, multiplyElements);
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

  Value before = rowMax;
  rowMax =
      fold(FoldKind::Max, scoresLog2,
           workgroup.broadcast(before, partialLayout), /*acrossLanes=*/true);
  Value rescale = workgroup.map({before, rowMax}, rowLayout, getProbability);
  Value probabilities =
      workgroup.map({scoresLog2, workgroup.broadcast(rowMax, partialLayout)},
                    scoreLayout, getProbability);
  rowSum = fold(FoldKind::Sum, probabilities, scaleRows(rowSum, rescale),
                /*acrossLanes=*/false);
  acc = scaleRows(acc, rescale);
  return workgroup.map(probabilities, scoreLayout,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(b, x[0], f32, probabilityType);
                       });
}

Value Attention::multiplyKeys(Value qk) {
  return multiplyStep(workgroup, scores.tiling, scores.staging.shared, qk,
                      [&](int slice) { return queries[slice]; });
}

void Attention::multiplyValues(Value probabilities) {
  Type type = values.tiling.layouts.operands[0].getType(
      getElementTypeOrSelf(probabilities));
  Value first = workgroup.getFirstBuffer();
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
  acc = multiplyStep(workgroup, values.tiling, values.staging.shared, acc,
                     getSlice);
}

void Attention::storeRows(Value tile, const Access &output) {
  workgroup.store(
      workgroup.broadcast(tile, values.tiling.layouts.acc.collapse(1)),
      output.source, workgroup.locateRows(output, AxisKind::N));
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
  return scaleRows(acc, inverse);
}

Operation *Attention::buildWholeHeads() {
  return workgroup.loop(steps, {&rowMax, &rowSum, &acc}, {}, [&](Int number) {
    Step keys = goTo(number);
    workgroup.produce(/*isAhead=*/true, [&] {
      if (scores.workgroup.spec.firstOperand == KernelSpec::Place::Streamed)
        scores.staging.stage(0, {0});
      scores.staging.stage(1, {0});
      values.staging.stage(keys);
    });
    multiplyValues(updateSoftmax(multiplyKeys(nullptr)));
  });
}

/// One loop takes the parts of all tiles of keys, so that its pipeline never
/// drains. The values come with the first part, while the long step before it
/// runs, and wait in their one buffer for the last.
Operation *Attention::buildHeadsInParts(Int parts) {
  auto clear = [&] {
    return workgroup.splat(scoreLayout, b.getF32FloatAttr(0));
  };
  std::array tiles = {rowMax, rowSum, acc, clear()};
  Int number = steps.begin, part = 0;
  Operation *loop =
      workgroup.loop({0, (steps.end - steps.begin) * parts},
                     SmallVector<Value *>(llvm::make_pointer_range(tiles)),
                     {&number, &part}, [&](Int) {
                       Step keys = goTo(number);
                       Int isLast = isEqual(part + 1, parts);
                       workgroup.produce(/*isAhead=*/true, [&] {
                         scores.staging.stage({part * scores.tiling.tile[2]});
                         values.staging.stage(1, keys, isEqual(part, 0));
                       });
                       tiles.back() = multiplyKeys(tiles.back());
                       workgroup.branch(isLast, tiles, [&] {
                         std::tie(rowMax, rowSum, acc) =
                             std::tie(tiles[0], tiles[1], tiles[2]);
                         multiplyValues(updateSoftmax(tiles.back()));
                         tiles = {rowMax, rowSum, acc, clear()};
                       });
                       number = select(isLast, number + 1, number);
                       part = select(isLast, 0, part + 1);
                     });
  std::tie(rowMax, rowSum, acc) = std::tie(tiles[0], tiles[1], tiles[2]);
  return loop;
}

void Attention::build(AccumulatorConsumer finish) {
  bool trades = tiling.tradesRegisters();
  setRoles(workgroup.kernel, scores.tiling,
           AttentionTiling::kRegistersBesideProducers,
           trades ? AttentionTiling::kProducerRegisters : 0);
  start();
  Int parts =
      max(workgroup.indices.evaluate(
              attention.getExtent(AxisKind::K).ceilDiv(scores.tiling.tile[2])),
          1);
  setPipeline(parts.is(1) ? buildWholeHeads() : buildHeadsInParts(parts),
              values.tiling, workgroup.target, /*tailFirst=*/false,
              /*ignoresZeros=*/false);
  finish(conclude());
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
  Attention(workgroup, tiling).build(finish);
}
