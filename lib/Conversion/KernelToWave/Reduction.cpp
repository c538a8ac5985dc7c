//===- Reduction.cpp - Reductions and the code around them ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The kernel goes over the steps once for each stage of folds, and once more
// for the outputs that vary along them. If there is a single step, or the
// reduction is resident, what it loaded stays in the registers.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "Generators.h"
#include "mlir/IR/TypeUtilities.h"

#include <deque>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

namespace {
/// A part of the rows, and the steps in which tiles cover it.
class Span {
public:
  Span(const Workgroup &place, const KernelSpec &spec, const Layout &layout,
       Block &body)
      : workgroup(place, spec), layout(layout),
        rowLayout(spec.isRowReduction() ? layout.collapse(1) : layout),
        stored(workgroup), folded(spec.isRedundant ? stored.getAll() : stored),
        body(body), loaded(spec.inputs.size()) {}

  /// Loads `inputs` for all steps, if the reduction is resident and has
  /// several.
  void holdSteps(ArrayRef<unsigned> inputs);
  bool isOneStep(const Steps &steps) const {
    return (workgroup.spec.isResident && held.empty()) || steps.count.is(1);
  }
  /// Emits `buildStep` for each of `steps`, which may update `carried`.
  /// `prepare` comes first if there is a loop, or no step. `latest` is what the
  /// previous stage ended with, if any.
  void forEachStep(Steps &steps, ArrayRef<Value *> carried, Value latest,
                   function_ref<void()> prepare,
                   function_ref<void()> buildStep);
  /// The tiles of `wanted`, which are values of the body, given those of the
  /// values that are the same all along a row.
  Elements compute(ValueRange wanted, const Layout &in,
                   const DenseMap<Value, Value> &ofRows);
  /// Puts `empty` wherever the tile has a point that is not folded.
  Value mask(Value tile, TypedAttr empty);
  /// A tile with one value for each row, in this span's shape.
  Value adopt(Value tile);

  Workgroup workgroup;
  Layout layout, rowLayout;
  Steps stored, folded;
  Step step;

private:
  Block &body;
  /// What this step has loaded of each input, and what each step keeps of that.
  Elements loaded;
  SmallVector<Elements, 0> held;
};

class Reduction {
public:
  Reduction(Workgroup &workgroup, const Layout &layout, Block &body,
            ArrayRef<KernelSpec> edges);

  void build(ArrayRef<unsigned> streamed);

private:
  /// What each thread has merged so far, by fold.
  using States = llvm::SmallMapVector<Operation *, Elements, 4>;

  Elements merge(FoldKind kind, ValueRange states, ValueRange onto,
                 bool isFinal);
  /// `shiftSum` for each row.
  Elements shift(Value sum, Value from, Value to);
  void foldStep(Span &span, States &merged);
  void foldSpan(Span &span, States &merged);
  void buildStage(ArrayRef<kernel::FoldOp> stage);
  void storeOutputs(bool varying);

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const KernelSpec &spec;
  bool foldsColumns;
  Block &body;
  /// The last is the workgroup's own, in whose shape `ofRows` is.
  std::deque<Span> spans;
  /// The tiles of the folds, and of the inputs that do not vary along a row.
  DenseMap<Value, Value> ofRows;
  /// The last tile of `ofRows` that a fold gave.
  Value latest;
};
} // namespace

void Span::holdSteps(ArrayRef<unsigned> inputs) {
  const KernelSpec &spec = workgroup.spec;
  int64_t count = folded.count.getConstant().value_or(1);
  if (!spec.isResident || count <= 1)
    return;
  held.assign(count, loaded);
  for (auto [number, tiles] : llvm::enumerate(held))
    for (unsigned input : inputs)
      tiles[input] = workgroup.loadCompact(spec.inputs[input], layout,
                                           folded.getStep(number));
}

void Span::forEachStep(Steps &steps, ArrayRef<Value *> carried, Value latest,
                       function_ref<void()> prepare,
                       function_ref<void()> buildStep) {
  // Enough for a window of 3 by 3 by 3.
  constexpr int kMostUnrolled = 27;
  step = steps.getStep(steps.begin);
  if (isOneStep(steps))
    return buildStep();

  auto buildNext = [&](Int) {
    buildStep();
    llvm::fill(loaded, nullptr);
    steps.advance(step);
  };
  for (Elements &tiles : held) {
    Value after =
        !carried.empty() && *carried.back() ? *carried.back() : latest;
    for (Value &tile : tiles)
      if (tile && after)
        tile = OptBarrierOp::create(workgroup.b, tile, after);
    loaded = tiles;
    buildNext(0);
  }
  if (!held.empty())
    return;

  const KernelSpec &spec = workgroup.spec;
  int64_t count = steps.count.getConstant().value_or(0);
  if (spec.isSimt() && !spec.has64BitOffsets && count > 0 &&
      count <= kMostUnrolled)
    return (void)llvm::for_each(llvm::seq(count), buildNext);
  prepare();
  workgroup.loop({0, steps.count}, carried,
                 SmallVector<Int *>(llvm::make_pointer_range(step)), buildNext);
}

Elements Span::compute(ValueRange wanted, const Layout &in,
                       const DenseMap<Value, Value> &ofRows) {
  SmallVector<Value> sources = findSources(body, wanted);
  auto tiles = llvm::map_to_vector(sources, [&](Value source) {
    if (Value tile = ofRows.lookup(source))
      return adopt(tile);
    unsigned number = cast<BlockArgument>(source).getArgNumber();
    if (!loaded[number])
      loaded[number] =
          workgroup.loadCompact(workgroup.spec.inputs[number], layout, step);
    return loaded[number];
  });
  return llvm::map_to_vector(wanted, [&](Value value) {
    return workgroup.mapSlice(body, value, sources, tiles, in);
  });
}

Value Span::mask(Value tile, TypedAttr empty) {
  const KernelSpec &spec = workgroup.spec;
  auto masks = llvm::filter_to_vector(
      llvm::make_pointer_range(spec.inputs), [&](const Access *input) {
        return isBounded(input->view) && !input->isIota();
      });
  if (spec.isRowReduction() && masks.empty() && !spec.isWholeTiles(AxisKind::K))
    masks = {&spec.getDominantAccess()};
  for (const Access *access : masks)
    tile = workgroup.fill(tile, arith::ConstantOp::create(workgroup.b, empty),
                          *access, step);
  return tile;
}

Value Span::adopt(Value tile) {
  Layout other(tile.getType());
  if (other.sharesThreads(layout) && other.getShape() == layout.getShape())
    return tile;
  return workgroup.broadcast(tile, rowLayout);
}

Reduction::Reduction(Workgroup &workgroup, const Layout &layout, Block &body,
                     ArrayRef<KernelSpec> edges)
    : workgroup(workgroup), b(workgroup.b), spec(workgroup.spec),
      foldsColumns(spec.isRowReduction()), body(body) {
  int threads = layout.getThreadCount();
  for (const KernelSpec &edge : edges)
    spans.emplace_back(workgroup, edge,
                       *ReductionTiling::getLayout(edge, {1, threads}, threads),
                       body);
  spans.emplace_back(workgroup, spec, layout, body);
}

Elements Reduction::merge(FoldKind kind, ValueRange states, ValueRange onto,
                          bool isFinal) {
  Layout rowLayout(states.front().getType());
  if (foldsColumns)
    rowLayout = rowLayout.collapse(1);
  SmallVector<Type> types;
  Elements shared;
  int room =
      isFinal ? wave::countFoldedElements(rowLayout, workgroup.target.waveSize)
              : 0;
  for (Value state : states) {
    Type type = getElementTypeOrSelf(state);
    types.push_back((isFinal ? rowLayout.drop(1) : rowLayout).getType(type));
    if (room == 0)
      continue;
    shared.push_back(workgroup.allocate(SharedType::get(room, 1, type)));
  }
  auto op = wave::ReduceOp::create(b, types, kind, states, onto, shared,
                                   {false, foldsColumns}, isFinal);
  return llvm::map_to_vector(op.getResults(), [&](Value tile) {
    return workgroup.broadcast(tile, rowLayout);
  });
}

Elements Reduction::shift(Value sum, Value from, Value to) {
  return {workgroup.map({sum, from, to}, Layout(sum.getType()),
                        [](ImplicitLocOpBuilder &b, ValueRange x) {
                          return shiftSum(b, x[0], x[1], x[2]);
                        })};
}

static SmallVector<TypedAttr> getEmptyState(Operation *fold) {
  return getEmptyState(cast<kernel::FoldOp>(fold).getKind(),
                       fold->getResultTypes());
}

/// No output can share the powers of a running sum, so they may be cheap ones.
static Elements computeRunningTerms(Span &span, kernel::FoldOp sum,
                                    const DenseMap<Value, Value> &known) {
  Operation *power = sum.getStates().front().getDefiningOp();
  return {span.workgroup.map(
      span.compute(power->getOperands(), span.layout, known), span.layout,
      [](ImplicitLocOpBuilder &b, ValueRange x) {
        return createShiftedTerm(b, x[0]);
      })};
}

void Reduction::foldStep(Span &span, States &merged) {
  States before = merged;
  // A sum may follow a maximum that has not ended.
  DenseMap<Value, Value> known = ofRows;
  for (auto &[op, own] : merged) {
    auto fold = cast<kernel::FoldOp>(op);
    Operation *maximum = getShift(fold);
    bool isRunning = merged.contains(maximum);
    Elements states = isRunning && fold.getType(0).isF32()
                          ? computeRunningTerms(span, fold, known)
                          : span.compute(fold.getStates(), span.layout, known);
    for (auto [tile, empty] : llvm::zip_equal(states, getEmptyState(op)))
      tile = span.mask(tile, empty);
    Elements onto = own.front() ? own : Elements();
    if (isRunning && !onto.empty())
      onto =
          shift(onto.front(), before[maximum].front(), merged[maximum].front());
    llvm::copy(merge(fold.getKind(), states, onto, /*isFinal=*/false),
               own.begin());
    known[fold.getResult(0)] = own.front();
  }
}

void Reduction::foldSpan(Span &span, States &merged) {
  SmallVector<Value *> carried;
  for (Elements &own : llvm::make_second_range(merged))
    llvm::append_range(carried, llvm::make_pointer_range(own));
  for (Value *tile : carried)
    *tile = *tile ? span.adopt(*tile) : nullptr;
  auto start = [&] {
    for (auto &[fold, own] : merged)
      for (auto [tile, empty] : llvm::zip_equal(own, getEmptyState(fold)))
        tile = tile ? tile : workgroup.splat(span.rowLayout, empty);
  };
  span.forEachStep(span.folded, carried, latest, start,
                   [&] { foldStep(span, merged); });
}

void Reduction::buildStage(ArrayRef<kernel::FoldOp> stage) {
  States merged;
  for (kernel::FoldOp fold : stage)
    merged[fold].resize(fold.getNumResults());
  for (Span &span : spans)
    foldSpan(span, merged);

  for (kernel::FoldOp fold : stage) {
    Elements whole = merged[fold];
    if (Operation *maximum = getShift(fold); merged.contains(maximum))
      whole = shift(whole.front(), merged[maximum].front(),
                    ofRows[maximum->getResult(0)]);
    if (foldsColumns)
      whole = merge(fold.getKind(), whole, {}, /*isFinal=*/true);
    for (auto [result, tile] : llvm::zip_equal(fold.getResults(), whole))
      ofRows[result] = tile;
    latest = whole.back();
  }
}

void Reduction::storeOutputs(bool varying) {
  auto positions =
      llvm::filter_to_vector(llvm::seq(spec.outputs.size()), [&](size_t i) {
        return spec.variesWithinSum(spec.outputs[i]) == varying;
      });
  if (positions.empty())
    return;
  auto wanted = llvm::map_to_vector(
      positions, [&](size_t i) { return body.getTerminator()->getOperand(i); });
  if (varying) {
    for (Span &span : spans)
      span.forEachStep(
          span.stored, {}, latest, [] {},
          [&] {
            Elements tiles = span.compute(wanted, span.layout, ofRows);
            for (auto [tile, i] : llvm::zip_equal(tiles, positions))
              span.workgroup.store(tile, span.workgroup.spec.outputs[i],
                                   span.step);
          });
    return;
  }
  Span &own = spans.back();
  Int isWriter = 1;
  if (spec.isRedundant)
    for (unsigned axis : spec.getAxes(AxisKind::Split))
      isWriter = isEqual(workgroup.point[axis], 0);
  workgroup.branch(isWriter, {}, [&] {
    Elements tiles = own.compute(wanted, own.rowLayout, ofRows);
    Step first = own.stored.getStep(0);
    for (auto [tile, i] : llvm::zip_equal(tiles, positions)) {
      const Access &output = spec.outputs[i];
      workgroup.store(tile, output.source,
                      workgroup.locateRows(output, AxisKind::K, first));
    }
  });
}

void Reduction::build(ArrayRef<unsigned> streamed) {
  Span &own = spans.back();
  own.holdSteps(streamed);
  for (auto [input, argument] :
       llvm::zip_equal(spec.inputs, body.getArguments()))
    if (!spec.variesWithinSum(input))
      ofRows[argument] =
          workgroup.loadCompact(input, own.layout, own.folded.getStep(0),
                                /*enabled=*/1, /*staysWithinK=*/true);
  for (const SmallVector<kernel::FoldOp> &stage : getFoldStages(
           body, /*running=*/foldsColumns && !own.isOneStep(own.folded)))
    buildStage(stage);
  storeOutputs(/*varying=*/true);
  storeOutputs(/*varying=*/false);
}

void wave::buildReduction(Workgroup &workgroup, const Layout &layout,
                          Block &body, ArrayRef<KernelSpec> edges,
                          ArrayRef<unsigned> streamed) {
  Reduction(workgroup, layout, body, edges).build(streamed);
}
