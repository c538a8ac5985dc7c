//===- Reduction.cpp - Folds and what surrounds them ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The kernel goes over the steps once for each stage of folds, and once more
// for the outputs that vary along them. If there is a single step, what it
// loaded stays in the registers.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Folds.h"
#include "CK/Dialect/Tile/Utils/Shuffles.h"
#include "Sums.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

namespace {
class Reduction {
public:
  Reduction(Workgroup &workgroup, const Layout &layout, Block &body)
      : workgroup(workgroup), b(workgroup.b),
        contraction(workgroup.contraction), layout(layout),
        foldsColumns(contraction.isReduction()),
        rowLayout(foldsColumns ? layout.collapse(1) : layout), body(body),
        steps(workgroup) {}

  void build();

private:
  bool holdsRows() const { return contraction.isResident || steps.count.is(1); }
  /// Emits `buildStep` for each step, which may update `carried`. `prepare`
  /// comes first if there is a loop, or no step.
  void forEachStep(ArrayRef<Value *> carried, function_ref<void()> prepare,
                   function_ref<void()> buildStep);
  /// The tiles of `wanted`, which are values of the body.
  Elements compute(ValueRange wanted, const Layout &in);
  /// Puts `empty` wherever the tile has a point that is not folded.
  Value mask(Value tile, TypedAttr empty);
  Elements merge(FoldKind kind, ValueRange states, ValueRange onto,
                 bool isFinal);
  /// `shiftSum` for each row.
  Elements shift(Value sum, Value from, Value to);
  void buildStage(ArrayRef<tile::FoldOp> stage);
  void storeOutputs(bool varying);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const Contraction &contraction;
  const Layout &layout;
  bool foldsColumns;
  Layout rowLayout;
  Block &body;
  Steps steps;
  Step step;
  /// Of the body's arguments and folds: those that hold for all steps, and
  /// those of this one.
  DenseMap<Value, Value> lasting, passing;
  int sharedBytes = 0;
};
} // namespace

void Reduction::forEachStep(ArrayRef<Value *> carried,
                            function_ref<void()> prepare,
                            function_ref<void()> buildStep) {
  // Enough for a window of 3 by 3 by 3.
  constexpr int kMostUnrolled = 27;
  step = steps.getStep(steps.begin);
  if (holdsRows())
    return buildStep();
  auto buildNext = [&](Int) {
    buildStep();
    passing.clear();
    steps.advance(step);
  };
  int64_t count = steps.count.getConstant().value_or(0);
  if (!foldsColumns && !contraction.isFar && count > 0 &&
      count <= kMostUnrolled)
    return (void)llvm::for_each(llvm::seq(count), buildNext);
  prepare();
  workgroup.loop({0, steps.count}, carried,
                 SmallVector<Int *>(llvm::make_pointer_range(step)), buildNext);
}

Elements Reduction::compute(ValueRange wanted, const Layout &in) {
  SmallVector<Value> sources = findSources(body, wanted);
  auto tiles = llvm::map_to_vector(sources, [&](Value source) {
    if (Value tile = lasting.lookup(source))
      return tile;
    Value &tile = passing[source];
    if (!tile)
      tile = workgroup.loadCompact(
          contraction.inputs[cast<BlockArgument>(source).getArgNumber()],
          layout, step);
    return tile;
  });
  return llvm::map_to_vector(wanted, [&](Value value) {
    return workgroup.mapSlice(body, value, sources, tiles, in);
  });
}

Value Reduction::mask(Value tile, TypedAttr empty) {
  auto masks = llvm::filter_to_vector(
      llvm::make_pointer_range(contraction.inputs), [&](const Access *input) {
        return isBounded(input->view) && !input->isCounting();
      });
  if (foldsColumns && masks.empty() && !contraction.isWholeTiles(AxisKind::K))
    masks = {&contraction.getLeader()};
  for (const Access *access : masks)
    tile = workgroup.fill(tile, arith::ConstantOp::create(b, empty), *access,
                          step);
  return tile;
}

Elements Reduction::merge(FoldKind kind, ValueRange states, ValueRange onto,
                          bool isFinal) {
  SmallVector<Type> types;
  Elements shared;
  int room =
      isFinal ? countFoldedElements(rowLayout, workgroup.target.waveSize) : 0;
  for (Value state : states) {
    Type type = getElementTypeOrSelf(state);
    types.push_back(rowLayout.getType(type));
    if (room == 0)
      continue;
    shared.push_back(AllocSharedOp::create(
        b,
        SharedType::get(b.getContext(), room, 1, type, /*buffers=*/1,
                        /*fast=*/1, /*panel=*/1, {}),
        sharedBytes));
    sharedBytes +=
        llvm::alignTo(room * plan::getStorageBytes(type), Target::kAccessBytes);
  }
  return FoldTilesOp::create(b, types, kind, states, onto, shared,
                             {false, foldsColumns}, isFinal)
      .getResults();
}

Elements Reduction::shift(Value sum, Value from, Value to) {
  return {workgroup.map({sum, from, to}, rowLayout,
                        [](ImplicitLocOpBuilder &b, ValueRange x) {
                          return shiftSum(b, x[0], x[1], x[2]);
                        })};
}

void Reduction::buildStage(ArrayRef<tile::FoldOp> stage) {
  // What each thread has merged so far.
  llvm::SmallMapVector<Operation *, Elements, 4> merged;
  for (tile::FoldOp fold : stage)
    merged[fold].resize(fold.getNumResults());
  SmallVector<Value *> carried;
  for (Elements &states : llvm::make_second_range(merged))
    llvm::append_range(carried, llvm::make_pointer_range(states));
  auto getEmpty = [](tile::FoldOp fold) {
    return getEmptyState(fold.getKind(), fold.getResultTypes());
  };
  auto getRunningShift = [&](tile::FoldOp fold) {
    tile::FoldOp maximum = getShift(fold);
    return merged.contains(maximum) ? maximum : nullptr;
  };

  auto start = [&] {
    for (tile::FoldOp fold : stage)
      for (auto [tile, empty] : llvm::zip_equal(merged[fold], getEmpty(fold)))
        tile = workgroup.splat(rowLayout, empty);
  };
  forEachStep(carried, start, [&] {
    auto before = merged;
    for (tile::FoldOp fold : stage) {
      Elements states = compute(fold.getStates(), layout);
      for (auto [tile, empty] : llvm::zip_equal(states, getEmpty(fold)))
        tile = mask(tile, empty);
      Elements onto = before[fold].front() ? before[fold] : Elements();
      if (tile::FoldOp maximum = getRunningShift(fold);
          maximum && !onto.empty())
        onto = shift(onto.front(), before[maximum].front(),
                     merged[maximum].front());
      llvm::copy(merge(fold.getKind(), states, onto, /*isFinal=*/false),
                 merged[fold].begin());
      passing[fold.getResult(0)] = merged[fold].front();
    }
  });

  for (tile::FoldOp fold : stage) {
    Elements whole = merged[fold];
    if (tile::FoldOp maximum = getRunningShift(fold))
      whole = shift(whole.front(), merged[maximum].front(),
                    lasting[maximum.getResult(0)]);
    if (foldsColumns)
      whole = merge(fold.getKind(), whole, {}, /*isFinal=*/true);
    for (auto [result, tile] : llvm::zip_equal(fold.getResults(), whole))
      lasting[result] = tile;
  }
}

void Reduction::storeOutputs(bool varying) {
  Elements wanted;
  SmallVector<const Access *> outputs;
  for (auto [output, value] : llvm::zip_equal(
           contraction.outputs, body.getTerminator()->getOperands())) {
    if (contraction.variesWithinSum(output) == varying) {
      wanted.push_back(value);
      outputs.push_back(&output);
    }
  }
  if (outputs.empty())
    return;
  if (varying)
    return forEachStep(
        {}, [] {},
        [&] {
          for (auto [tile, output] :
               llvm::zip_equal(compute(wanted, layout), outputs))
            workgroup.store(tile, *output, step);
        });

  // With a k of 1, only the first thread of each row has an element.
  Contraction rows = contraction;
  for (unsigned axis : rows.getAxes(AxisKind::K))
    rows.axes[axis].extent = b.getAffineConstantExpr(1);
  Workgroup writer(workgroup, rows);
  for (auto [tile, output] :
       llvm::zip_equal(compute(wanted, rowLayout), outputs))
    writer.store(tile, *output, steps.getStep(0));
}

void Reduction::build() {
  for (auto [input, argument] :
       llvm::zip_equal(contraction.inputs, body.getArguments()))
    if (!contraction.variesWithinSum(input))
      lasting[argument] =
          workgroup.loadCompact(input, layout, steps.getStep(0), /*enabled=*/1,
                                /*staysWithinK=*/true);
  for (const SmallVector<tile::FoldOp> &stage :
       getFoldStages(body, /*running=*/foldsColumns && !holdsRows()))
    buildStage(stage);
  storeOutputs(/*varying=*/true);
  storeOutputs(/*varying=*/false);
  if (workgroup.target.has(Feature::Ptx))
    workgroup.kernel.setShared(sharedBytes);
}

void tile::buildReduction(Workgroup &workgroup, const Layout &layout,
                          Block &body) {
  Reduction(workgroup, layout, body).build();
}
