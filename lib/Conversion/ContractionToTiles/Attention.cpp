//===- Attention.cpp - Two products and a softmax -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A workgroup keeps its results in registers, and its queries too if they fit.
// The other factors pass through shared memory. Each step's weights are
// relative to the greatest score so far, and what was summed before shrinks
// when that grows.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Utils/Folds.h"
#include "Operands.h"
#include "Ring.h"
#include "Sums.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

namespace {
/// One of the two products, whose second factor is in shared memory.
struct Product {
  Product(Workgroup &whole, const AttentionTiling &both, int number)
      : tiling(both.tilings[number]), workgroup(whole, both.products[number]),
        operands(workgroup, tiling) {}

  /// Adds a step's product to `sum`, or if that is null to zero. `getHeld`
  /// gives a slice of a first factor that does not come with the step.
  Value multiply(function_ref<Value(int)> getHeld, Int buffer, Value sum);

  const ProductTiling &tiling;
  Workgroup workgroup;
  Operands operands;
};

class Attention {
public:
  Attention(Workgroup &workgroup, const AttentionTiling &tiling);

  void buildLockstep(SumConsumer finish);
  void buildRing(SumConsumer finish);

private:
  /// Puts the scores' product at the keys of a step, and returns both products'
  /// own steps.
  std::array<Step, 2> goTo(Int number);
  void start();
  Value hideKeys(Value scores);
  /// Updates the statistics and shrinks the results. Returns the weights.
  Value weigh(Value products);
  Value multiplyKeys(Int buffer, Value products);
  /// The products over all parts of the head but the last, or null if there is
  /// only one. `loaded` has the first part's tiles, and then the last one's.
  Value multiplyEarlierParts(Int number, LoadedStep &loaded);
  void multiplyValues(Value weights, Int buffer);
  /// Ends a step whose earlier parts of the head gave `products`, if any did.
  void buildStep(Int number, Int buffer, Value products = {});
  /// A value for each row, beside the results.
  Value spread(Value tile);
  void storeRows(Value tile, const Access &output);
  /// The results before their epilogue, or a part's weighted values.
  Value conclude();
  Value fold(FoldKind kind, Value tile, ValueRange onto, bool acrossLanes);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const Contraction &attention;
  const AttentionTiling &tiling;
  Product scores, values;
  const Layout &scoreLayout;
  Layout rowLayout;
  Type f32, weightType;
  int stepKeys;
  /// Those that fall to this workgroup.
  Workgroup::Range steps;
  Value sharedWeights;
  Elements queries;
  /// Of each row: the greatest score, a lane's share of the sum of the weights,
  /// and the weighted values.
  Value greatest, total, sum;
};
} // namespace

Value Product::multiply(function_ref<Value(int)> getHeld, Int buffer,
                        Value sum) {
  ImplicitLocOpBuilder &b = workgroup.b;
  const Instruction &instruction = tiling.multiplier.instruction;
  bool overwrites = !sum, holds = workgroup.contraction.holdsFirstFactor();
  if (overwrites)
    sum = workgroup.splat(tiling.layouts.sum, b.getF32FloatAttr(0));
  auto slices = llvm::seq(tiling.tile[2] / tiling.sliceDepth);
  if (instruction.readsShared()) {
    Elements first = holds ? llvm::map_to_vector(slices, getHeld)
                           : Elements{operands.shared[0]};
    sum = MultiplySharedOp::create(b, instruction.name, instruction.aType,
                                   instruction.bType, operands.shared[1],
                                   buffer.get(b, b.getI32Type()), sum, first,
                                   /*transposed=*/true, overwrites);
    return AwaitMultipliesOp::create(b, sum.getType(), 0, sum).getResult(0);
  }
  for (int slice : slices) {
    Tiles tiles = operands.read(buffer, slice);
    sum = MultiplyOp::create(b, instruction.name, instruction.aType,
                             instruction.bType, tiles[1],
                             holds ? getHeld(slice) : tiles[0], sum,
                             /*scales=*/ValueRange(), /*transposed=*/true);
    // LLVM would read many slices ahead, and spill.
    if (instruction.getKind() == InstructionKind::Vector)
      FenceOp::create(b);
  }
  return sum;
}

Attention::Attention(Workgroup &workgroup, const AttentionTiling &tiling)
    : workgroup(workgroup), b(workgroup.b), attention(workgroup.contraction),
      tiling(tiling), scores(workgroup, tiling, 0),
      values(workgroup, tiling, 1), scoreLayout(scores.tiling.layouts.sum),
      rowLayout(scoreLayout.collapse(1)), f32(b.getF32Type()),
      weightType(values.tiling.multiplier.getHeldType(0)),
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
  if (!tiling.weightsOffset)
    return;
  SharedLayout layout;
  layout.shape = scoreLayout.getShape();
  layout.elementBytes = plan::getStorageBytes(weightType);
  layout.panel = stepKeys;
  findSwizzle(layout, workgroup.target,
              SharedAccess(layout, values.tiling.layouts.operands[0]), nullptr);
  sharedWeights = AllocSharedOp::create(b, layout.getType(weightType),
                                        *tiling.weightsOffset);
}

std::array<Step, 2> Attention::goTo(Int number) {
  scores.workgroup.origin[1] = number * stepKeys;
  return {Step{0}, Step{scores.workgroup.origin[1]}};
}

void Attention::start() {
  const Contraction &product = scores.workgroup.contraction;
  if (product.holdsFirstFactor())
    for (int k = 0; k < scores.tiling.tile[2]; k += scores.tiling.sliceDepth)
      queries.push_back(scores.workgroup.load(
          product.factors[0], scores.tiling.layouts.operands[0], {k}));
  greatest = workgroup.splat(rowLayout, b.getF32FloatAttr(-INFINITY));
  total = workgroup.splat(rowLayout, b.getF32FloatAttr(0));
  sum = workgroup.splat(values.tiling.layouts.sum, b.getF32FloatAttr(0));
}

/// Gives no weight to keys past the end, or past a causal row's own.
Value Attention::hideKeys(Value tile) {
  const Contraction &product = scores.workgroup.contraction;
  Int end = scores.workgroup.origin[1] + stepKeys;
  Int isClear = product.isWholeTiles(AxisKind::N)
                    ? 1
                    : isAtMost(end, workgroup.indices.evaluate(
                                        product.getExtent(AxisKind::N)));
  AffineExpr key = b.getAffineDimExpr(product.getAxes(AxisKind::N).front()),
             zero = b.getAffineConstantExpr(0);
  Access visible = {product.factors[0].source, {{key, {}, zero}}};
  if (attention.isCausal) {
    SmallVector<unsigned> rows = product.getAxes(AxisKind::M);
    visible.view.push_back(
        {(rows.empty() ? zero : b.getAffineDimExpr(rows.back())) - key,
         product.getExtent(AxisKind::M), zero});
    isClear = isClear && isAtMost(end, workgroup.origin[0] + 1);
  }
  if (!isClear.is(1))
    workgroup.branch(!isClear, tile, [&] {
      tile = scores.workgroup.fill(tile, createFloat(b, f32, -INFINITY),
                                   visible, {});
    });
  return tile;
}

Value Attention::fold(FoldKind kind, Value tile, ValueRange onto,
                      bool acrossLanes) {
  // A NaN that the maximum loses is still among the weights.
  return FoldTilesOp::create(b, rowLayout.getType(f32), kind, tile, onto,
                             ValueRange(), {false, true}, acrossLanes,
                             /*quiet=*/true)
      .getResult(0);
}

static Value multiplyElements(ImplicitLocOpBuilder &b, ValueRange x) {
  return arith::MulFOp::create(b, x[0], x[1]);
}

static Value getWeight(ImplicitLocOpBuilder &b, ValueRange x) {
  return createWeight(b, x[0], x[1]);
}

Value Attention::weigh(Value products) {
  Elements tiles = {products};
  for (const Access &input : scores.workgroup.contraction.inputs)
    tiles.push_back(scores.workgroup.loadCompact(input, scoreLayout));
  Value logarithms = hideKeys(workgroup.map(
      tiles, scoreLayout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        return inlineBody(b, *attention.prologues[0].body, elements).front();
      }));

  Value before = std::exchange(greatest, fold(FoldKind::Max, logarithms,
                                              greatest, /*acrossLanes=*/true));
  Value shrink = workgroup.map({before, greatest}, rowLayout, getWeight);
  Value weights = workgroup.map({logarithms, greatest}, scoreLayout, getWeight);
  total = fold(FoldKind::Sum, weights,
               workgroup.map({total, shrink}, rowLayout, multiplyElements),
               /*acrossLanes=*/false);
  sum = workgroup.map({sum, spread(shrink)}, values.tiling.layouts.sum,
                      multiplyElements);
  return workgroup.map(weights, scoreLayout,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(b, x[0], f32, weightType);
                       });
}

Value Attention::multiplyKeys(Int buffer, Value products) {
  return scores.multiply([&](int slice) { return queries[slice]; }, buffer,
                         products);
}

void Attention::multiplyValues(Value weights, Int buffer) {
  Type type =
      values.tiling.layouts.operands[0].getType(getElementTypeOrSelf(weights));
  Value first = Int(0).get(b, b.getI32Type());
  if (sharedWeights) {
    WriteSharedOp::create(b, weights, sharedWeights, first);
    BarrierOp::create(b);
  }
  auto getSlice = [&](int slice) -> Value {
    int k = slice * values.tiling.sliceDepth;
    if (sharedWeights)
      return ReadSharedOp::create(b, type, ReadKind::Own, sharedWeights, first,
                                  k);
    return SliceOp::create(b, type, weights, {0, k});
  };
  sum = values.multiply(getSlice, buffer, sum);
}

void Attention::buildStep(Int number, Int buffer, Value products) {
  goTo(number);
  multiplyValues(weigh(multiplyKeys(buffer, products)), buffer);
}

/// The first lane of a row speaks for it.
void Attention::storeRows(Value tile, const Access &output) {
  Contraction rows = attention;
  for (unsigned axis : rows.getAxes(AxisKind::N))
    rows.axes[axis].extent = b.getAffineConstantExpr(1);
  Workgroup(workgroup, rows).store(spread(tile), output);
}

Value Attention::spread(Value tile) {
  return SpreadOp::create(b, values.tiling.layouts.sum.collapse(1).getType(f32),
                          tile);
}

Value Attention::conclude() {
  total = fold(FoldKind::Sum, total, {}, /*acrossLanes=*/true);
  if (attention.leavesKeyParts()) {
    storeRows(greatest, attention.outputs[1]);
    storeRows(total, attention.outputs[2]);
    return sum;
  }
  Value inverse = workgroup.map(total, rowLayout,
                                [](ImplicitLocOpBuilder &b, ValueRange x) {
                                  return invertWeights(b, x[0]);
                                });
  return workgroup.map({sum, spread(inverse)}, values.tiling.layouts.sum,
                       multiplyElements);
}

Value Attention::multiplyEarlierParts(Int number, LoadedStep &loaded) {
  int depth = scores.tiling.tile[2];
  Int last =
      workgroup.indices.evaluate(attention.getExtent(AxisKind::K)) - depth;
  if (isAtMost(last, 0).is(1))
    return nullptr;
  goTo(number);
  Value products = workgroup.splat(scoreLayout, b.getF32FloatAttr(0));
  SmallVector<Value *> carried(llvm::make_pointer_range(loaded));
  carried.push_back(&products);
  workgroup.loop({0, last, depth}, carried, {}, [&](Int k) {
    BarrierOp::create(b);
    scores.operands.stage(loaded, {k}, /*staysWithinK=*/false, /*buffer=*/0);
    BarrierOp::create(b);
    loaded = scores.operands.load({k + depth}, /*enabled=*/1,
                                  /*staysWithinK=*/false);
    FenceOp::create(b);
    products = multiplyKeys(/*buffer=*/0, products);
  });
  return products;
}

void Attention::buildLockstep(SumConsumer finish) {
  std::array products = {&scores, &values};
  std::array<LoadedStep, 2> loaded;
  auto fetch = [&](Int number) {
    for (auto [tiles, product, step] :
         llvm::zip_equal(loaded, products, goTo(number)))
      tiles = product->operands.load(step, isLess(number, steps.end),
                                     /*staysWithinK=*/false);
  };
  start();
  fetch(steps.begin);
  SmallVector<Value *> carried = {&greatest, &total, &sum};
  for (LoadedStep &tiles : loaded)
    llvm::append_range(carried, llvm::make_pointer_range(tiles));
  workgroup.loop(steps, carried, {}, [&](Int number) {
    Value earlier = multiplyEarlierParts(number, loaded[0]);
    BarrierOp::create(b);
    for (auto [tiles, product, step] :
         llvm::zip_equal(loaded, products, goTo(number)))
      product->operands.stage(tiles, step, /*staysWithinK=*/false,
                              /*buffer=*/0);
    BarrierOp::create(b);
    fetch(number + 1);
    FenceOp::create(b);
    buildStep(number, /*buffer=*/0, earlier);
  });
  finish(conclude());
}

void Attention::buildRing(SumConsumer finish) {
  Ring ring(workgroup, scores.tiling, tiling.signalsOffset);
  bool trades = tiling.tradesRegisters();
  auto buildMultipliers = [&] {
    if (trades)
      SetRegistersOp::create(b, AttentionTiling::kRegistersBesideLoaders,
                             /*takes=*/true);
    start();
    workgroup.loop(steps, {&greatest, &total, &sum},
                   {&ring.buffer, &ring.parity}, [&](Int number) {
                     ring.awaitFull();
                     buildStep(number, ring.buffer);
                     ring.giveBack(ring.buffer);
                     ring.advance();
                   });
    finish(conclude());
  };
  auto fillNext = [&](Int number) {
    ring.fill([&] {
      for (auto [product, step] :
           llvm::zip_equal(std::array{&scores, &values}, goTo(number)))
        product->operands.copyByEngine(step, ring.buffer, ring.signals,
                                       /*factors=*/1);
    });
  };
  workgroup.divideWaves(scores.tiling.threads, buildMultipliers, [&] {
    if (trades)
      SetRegistersOp::create(b, AttentionTiling::kLoaderRegisters,
                             /*takes=*/false);
    ring.buildLoaders([&] {
      // The queries arrive with the first keys, if there are any.
      workgroup.branch(isLess(steps.begin, steps.end), {}, [&] {
        scores.operands.copyByEngine(Step{0}, /*buffer=*/0, ring.signals,
                                     /*factors=*/0);
      });
      workgroup.loop(steps, {}, {&ring.buffer, &ring.parity}, fillNext);
    });
  });
}

void tile::buildAttention(Workgroup &workgroup, const AttentionTiling &tiling,
                          SumConsumer finish) {
  // The last rows have the most to do, and so start first.
  const Contraction &contraction = workgroup.contraction;
  if (contraction.isCausal)
    workgroup.origin[0] =
        (workgroup.indices.evaluate(contraction.countTiles(AxisKind::M)) - 1) *
            contraction.schedule.tile[0] -
        workgroup.origin[0];
  Attention attention(workgroup, tiling);
  if (tiling.tilings[0].multiplier.instruction.readsShared())
    attention.buildRing(finish);
  else
    attention.buildLockstep(finish);
}
