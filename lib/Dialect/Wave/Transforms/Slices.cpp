//===- Slices.cpp - The code that some ops need ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Slices.h"

#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

SetVector<Value> wave::getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

static bool isWithin(Operation *scope, Value value) {
  return scope->isAncestor(value.getParentBlock()->getParentOp());
}

Operation *wave::cloneAgain(OpBuilder &b, Operation *op, IRMapping &mapping) {
  // A block's copy would lack the arguments that are mapped already.
  op->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      mapping.erase(argument);
  });
  return b.clone(*op, mapping);
}

//===----------------------------------------------------------------------===//
// Slice
//===----------------------------------------------------------------------===//

void Slice::visit(Operation *op) {
  if (op == scope || !ops.insert(op))
    return;
  if (!isa<ProduceOp>(op->getParentOp()))
    visit(op->getParentOp());
  if (isLeaf && isLeaf(op))
    return;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    pending.append(
        {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
  else if (auto branch = dyn_cast<scf::IfOp>(op))
    pending.push_back(branch.getCondition());
  else
    llvm::append_range(pending, getInputs(op));
}

void Slice::visit(Value value) {
  if (!values.insert(value).second)
    return;
  if (value.getDefiningOp() != scope && !isWithin(scope, value))
    return (void)inputs.insert(value);
  auto result = dyn_cast<OpResult>(value);
  if (!result) {
    auto loop = cast<scf::ForOp>(value.getParentBlock()->getParentOp());
    if (value != loop.getInductionVar())
      pending.push_back(loop.getTiedLoopResult(cast<BlockArgument>(value)));
    return visit(loop);
  }
  Operation *op = result.getOwner();
  visit(op);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    pending.push_back(loop.getInitArgs()[result.getResultNumber()]);
  if (isa<scf::ForOp, scf::IfOp>(op))
    for (Region &region : op->getRegions())
      pending.push_back(
          region.front().getTerminator()->getOperand(result.getResultNumber()));
}

void Slice::add(Value value) {
  pending.push_back(value);
  while (!pending.empty())
    visit(pending.pop_back_val());
}

void Slice::add(Operation *op) {
  visit(op);
  if (!isLeaf || !isLeaf(op))
    for (Region &region : op->getRegions())
      if (isa<scf::IfOp>(op))
        for (Operation &inner : region.getOps())
          add(&inner);
  while (!pending.empty())
    visit(pending.pop_back_val());
}

SmallVector<unsigned> Slice::getResults(Operation *op) const {
  return llvm::filter_to_vector(
      llvm::seq(op->getNumResults()),
      [&](unsigned position) { return contains(op->getResult(position)); });
}

//===----------------------------------------------------------------------===//
// Production
//===----------------------------------------------------------------------===//

static Value getWrittenBuffer(Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<StoreSharedOp, AsyncCopyOp, TmaLoadOp>(
          [](auto write) { return write.getShared(); })
      .Default(Value());
}

Production::Production(ProduceOp op) : op(op) {
  Slice stored(op, llvm::IsaPred<LoadOp>);
  for (Operation &root : *op.getBody()) {
    SmallVector<Operation *> *list = nullptr;
    root.walk([&](Operation *write) {
      Value buffer = getWrittenBuffer(write);
      if (!buffer)
        return;
      // Readers may see the buffers through views.
      if (auto view = buffer.getDefiningOp<TransposeSharedOp>())
        buffer = view.getShared();
      buffers.insert(buffer);
      for (Operation *user : buffer.getUsers())
        if (isa<TransposeSharedOp>(user))
          buffers.insert(user->getResult(0));
      turns = std::max(turns, cast<SharedType>(buffer.getType()).getBuffers());
      list = isa<StoreSharedOp>(write) ? &stores
             : isa<TmaLoadOp>(write)   ? &tmaLoads
                                       : &copies;
      if (auto copy = dyn_cast<AsyncCopyOp>(write)) {
        Layout layout(copy.getTileType());
        if (copy.getMode() == CopyMode::Boxes)
          boxesPerWave +=
              SharedLayout(copy.getShared().getType()).countPanels();
        else
          copiesPerLane += layout.getRegisterCount() / layout.fragment;
      }
    });
    if (list)
      list->push_back(&root);
    if (list == &stores)
      stored.add(&root);
  }
  for (LoadOp load : op.getOps<LoadOp>())
    if (stored.contains(load.getOperation()))
      loads.push_back(load);
}

bool Production::isUsedBy(Operation *user) const {
  return llvm::any_of(getInputs(user),
                      [&](Value input) { return buffers.contains(input); });
}

//===----------------------------------------------------------------------===//
// Cursor
//===----------------------------------------------------------------------===//

Cursor::Cursor(ImplicitLocOpBuilder &b, Operation *scope,
               const IRMapping &outer, ArrayRef<Operation *> roots,
               ArrayRef<Operation *> given)
    : b(b), scope(scope), outer(outer), roots(roots), given(given) {
  Slice slice(scope,
              [&](Operation *op) { return llvm::is_contained(given, op); });
  for (Operation *root : roots)
    slice.add(root);
  positions = slice.getResults(scope);
  for (unsigned position : positions)
    counters.push_back(get(cast<scf::ForOp>(scope).getInitArgs()[position]));
}

void Cursor::start(Value inductionVar, const Adjustment &newAdjustment,
                   ValueRange results) {
  adjustment = newAdjustment;
  local.clear();
  for (auto [op, result] : llvm::zip(given, results))
    local.map(op->getResult(0), result);
  auto loop = dyn_cast<scf::ForOp>(scope);
  if (!loop)
    return;
  local.map(loop.getInductionVar(), inductionVar);
  for (auto [position, counter] : llvm::zip_equal(positions, counters))
    local.map(loop.getRegionIterArg(position), counter);
}

SmallVector<Value> Cursor::emit() {
  SmallVector<Value> results;
  for (Operation *root : roots) {
    if (root->getNumResults() == 0)
      clone(root);
    for (Value result : root->getResults())
      results.push_back(get(result));
  }
  return results;
}

void Cursor::advance() {
  for (auto [position, counter] : llvm::zip_equal(positions, counters))
    counter = get(cast<scf::ForOp>(scope).getYieldedValues()[position]);
}

Value Cursor::get(Value value) {
  if (!isWithin(scope, value))
    return outer.lookupOrDefault(value);
  if (!local.contains(value))
    clone(value.getDefiningOp());
  return local.lookup(value);
}

/// Whether the tile of `load` is used only in iterations that enable it.
static bool isOccasional(LoadOp load) {
  return llvm::all_of(load->getUsers(), [&](Operation *user) {
    auto branch = dyn_cast<scf::IfOp>(user->getParentOp());
    return branch && branch.getCondition() == load.getEnabled() &&
           user->getBlock() == branch.thenBlock();
  });
}

/// Branches around `load`, since a disabled load still takes its turn in the
/// memory pipeline. Returns its tile.
static Value guard(ImplicitLocOpBuilder &b, LoadOp load) {
  Type type = load.getType();
  auto branch = scf::IfOp::create(b, type, load.getEnabled(),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  load->moveBefore(scf::YieldOp::create(b, load.getResult()));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(
      b,
      TileBuilder(b, {}).map(
          {}, Layout(type), [&](ImplicitLocOpBuilder &b, ValueRange) -> Value {
            return ub::PoisonOp::create(b, getElementTypeOrSelf(type));
          }));
  return branch.getResult(0);
}

void Cursor::clone(Operation *op) {
  for (Value input : getInputs(op))
    local.map(input, get(input));
  Operation *copy = cloneAgain(b, op, local);
  if (auto load = dyn_cast<LoadOp>(op); load && isOccasional(load))
    local.map(op->getResult(0), guard(b, cast<LoadOp>(copy)));
  copy->walk([&](Operation *inner) { adjust(inner); });
  // Known positions keep their accesses free of masks.
  SmallVector<Value> folded;
  if (copy->getNumRegions() != 0 || failed(b.tryFold(copy, folded)) ||
      folded.empty())
    return;
  local.map(op->getResults(), folded);
  copy->erase();
}

void Cursor::adjust(Operation *copy) {
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPoint(copy);
  TypeSwitch<Operation *>(copy).Case<LoadOp, AsyncCopyOp>([&](auto op) {
    op.getEnabledMutable().assign(
        (Int(b, op.getEnabled()) && adjustment.enabled).getBool(b));
  });
  TypeSwitch<Operation *>(copy).Case<LoadOp, AsyncCopyOp, FillOp, IotaOp>(
      [&](auto op) {
        if (!adjustment.staysWithinK ||
            op.getWindow().getColumns() != kernel::AxisKind::K)
          return;
        op.setInBounds({op.getInBounds()[0], true});
        op.getColumnEndMutable().clear();
      });
  TypeSwitch<Operation *>(copy).Case<StoreSharedOp, AsyncCopyOp, TmaLoadOp>(
      [&](auto op) {
        op.getNumberMutable().assign(adjustment.buffer.get(b, b.getI32Type()));
      });
  if (auto load = dyn_cast<TmaLoadOp>(copy))
    load.getMbarriersMutable().assign(adjustment.mbarriers);
  if (auto load = dyn_cast<LoadOp>(copy))
    load.setAhead(false);
}
