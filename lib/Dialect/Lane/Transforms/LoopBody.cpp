//===- LoopBody.cpp - A main loop, to be reordered ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "LoopBody.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lane;

/// Visits the values from outside that `op` or its regions use.
static void forEachInput(Operation *op, function_ref<void(Value)> visit) {
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        visit(operand);
  });
}

static std::optional<Event> describe(Operation *op, int position) {
  auto make = [&](Event::Kind kind, int bytes) {
    return Event{op, kind, bytes, position};
  };
  return TypeSwitch<Operation *, std::optional<Event>>(op)
      .Case([&](LoadSharedOp read) {
        return make(Event::Read, getPackedBytes(read.getType()));
      })
      .Case([&](LoadOp load) {
        return make(Event::Load, getPackedBytes(load.getType()));
      })
      .Case(
          [&](AsyncCopyOp copy) { return make(Event::Copy, copy.getBytes()); })
      .Case([&](TensorLoadOp) { return make(Event::Copy, 0); })
      .Case([&](wave::AsyncWaitOp) { return make(Event::Wait, 0); })
      .Case([&](wave::BarrierOp) { return make(Event::Barrier, 0); })
      .Default([&](Operation *) -> std::optional<Event> {
        // Writes may be under a condition.
        int bytes = 0;
        bool hasOthers = op->walk([&](Operation *inner) {
                             if (auto write = dyn_cast<StoreSharedOp>(inner))
                               bytes +=
                                   getPackedBytes(write.getValue().getType());
                             else if (!isa<scf::IfOp, scf::YieldOp>(inner))
                               return WalkResult::interrupt();
                             return WalkResult::advance();
                           }).wasInterrupted();
        return hasOthers ? std::nullopt
                         : std::optional(make(Event::Write, bytes));
      });
}

std::optional<LoopBody> LoopBody::get(scf::ForOp loop) {
  LoopBody body;
  body.loop = loop;
  DenseMap<Operation *, size_t> eventNumbers;
  SmallVector<wave::SchedBarrierOp> schedBarriers;
  for (Operation &op : loop.getBody()->without_terminator()) {
    int position = body.multiplies.size();
    if (auto multiply = dyn_cast<MmaOp>(op)) {
      SmallVector<Value> pending = {multiply.getA(), multiply.getB()};
      llvm::append_range(pending, multiply.getScales());
      while (!pending.empty()) {
        Operation *source = pending.pop_back_val().getDefiningOp();
        if (auto found = eventNumbers.find(source);
            found != eventNumbers.end()) {
          Event &read = body.events[found->second];
          read.firstUse = std::min(read.firstUse, position);
          read.lastUse = position;
        } else if (source && source->getBlock() == loop.getBody()) {
          llvm::append_range(pending, source->getOperands());
        }
      }
      body.multiplies.push_back(multiply);
    } else if (auto schedBarrier = dyn_cast<wave::SchedBarrierOp>(op)) {
      schedBarriers.push_back(schedBarrier);
    } else if (op.getNumRegions() != 0 || !isMemoryEffectFree(&op)) {
      std::optional<Event> event = describe(&op, position);
      if (!event)
        return std::nullopt;
      eventNumbers[&op] = body.events.size();
      body.events.push_back(*event);
    }
  }
  if (body.multiplies.empty() || body.events.empty() ||
      body.events.back().kind != Event::Barrier)
    return std::nullopt;
  for (wave::SchedBarrierOp schedBarrier : schedBarriers)
    schedBarrier.erase();
  return body;
}

SmallVector<Operation *> LoopBody::getSources(Operation *write) const {
  scf::ForOp op = loop;
  SmallVector<Operation *> loads;
  llvm::SetVector<Value> seen;
  auto add = [&](Value value) { seen.insert(value); };
  forEachInput(write, add);
  for (size_t visited = 0; visited < seen.size();) {
    Value value = seen[visited++];
    if (value.getParentBlock() != op.getBody() || value == op.getInductionVar())
      continue;
    if (auto carried = dyn_cast<BlockArgument>(value))
      add(op.getTiedLoopYieldedValue(carried)->get());
    else if (value.getDefiningOp<LoadOp>())
      loads.push_back(value.getDefiningOp());
    else
      forEachInput(value.getDefiningOp(), add);
  }
  return loads;
}

SmallVector<Operation *, 0> LoopBody::getScalarCode() const {
  scf::ForOp op = loop;
  // Whatever a lane's number or memory enters. Carried values take a few
  // rounds.
  DenseSet<Value> perLane;
  auto isPerLane = [&](Value value) { return perLane.contains(value); };
  for (size_t known = -1; known != perLane.size();) {
    known = perLane.size();
    op->getParentOfType<plan::KernelOp>().walk([&](Operation *inner) {
      if (!isa<ReadFirstLaneOp>(inner) &&
          (isa<gpu::ThreadIdOp, LoadOp, LoadSharedOp>(inner) ||
           llvm::any_of(inner->getOperands(), isPerLane)))
        perLane.insert_range(inner->getResults());
    });
    for (auto [carried, next] :
         llvm::zip_equal(op.getRegionIterArgs(), op.getYieldedValues()))
      if (isPerLane(next))
        perLane.insert(carried);
  }

  SmallVector<Operation *, 0> code;
  DenseSet<Value> changing(llvm::from_range, op.getBody()->getArguments());
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (!isa<arith::ArithDialect>(inner.getDialect()) ||
        isPerLane(inner.getResult(0)) ||
        llvm::none_of(inner.getOperands(),
                      [&](Value value) { return changing.contains(value); }))
      continue;
    changing.insert_range(inner.getResults());
    code.push_back(&inner);
  }
  return code;
}

SmallVector<std::pair<size_t, Operation *>, 0> LoopBody::getUsesOfSums() const {
  scf::ForOp op = loop;
  DenseMap<Operation *, size_t> lastNeeded;
  for (auto [number, multiply] : llvm::enumerate(multiplies))
    lastNeeded[multiply] = number;
  SmallVector<std::pair<size_t, Operation *>, 0> uses;
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (isa<MmaOp>(inner))
      continue;
    for (Value operand : inner.getOperands())
      if (auto found = lastNeeded.find(operand.getDefiningOp());
          found != lastNeeded.end()) {
        size_t number = found->second;
        lastNeeded[&inner] = std::max(lastNeeded.lookup(&inner), number);
      }
    if (lastNeeded.contains(&inner) &&
        llvm::is_contained(inner.getUsers(), op.getBody()->getTerminator()))
      uses.emplace_back(lastNeeded[&inner], &inner);
  }
  llvm::sort(uses, [](auto l, auto r) {
    return l.first != r.first ? l.first < r.first
                              : l.second->isBeforeInBlock(r.second);
  });
  return uses;
}

/// Copies `op`, and the arithmetic of `body` that it needs and `mapping` lacks.
static Operation *cloneWithInputs(OpBuilder &b, Operation *op, Block *body,
                                  IRMapping &mapping) {
  for (Value operand : op->getOperands())
    if (operand.getParentBlock() == body && !mapping.contains(operand))
      cloneWithInputs(b, operand.getDefiningOp(), body, mapping);
  return b.clone(*op, mapping);
}

void LoopBody::rotate(Event &event) {
  IRRewriter b(loop);
  IRMapping first, next;
  first.map(loop.getInductionVar(), loop.getLowerBound());
  first.map(loop.getRegionIterArgs(), loop.getInitArgs());
  Operation *early = cloneWithInputs(b, event.op, loop.getBody(), first);

  b.setInsertionPoint(loop.getBody()->getTerminator());
  Value following = arith::AddIOp::create(
      b, loop.getLoc(), loop.getInductionVar(), loop.getStep());
  next.map(loop.getInductionVar(), following);
  next.map(loop.getRegionIterArgs(), loop.getYieldedValues());
  Operation *late = cloneWithInputs(b, event.op, loop.getBody(), next);

  if (late->getNumResults() != 0) {
    loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
        b, early->getResults(), /*replaceInitOperandUsesInLoop=*/false,
        [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
          return SmallVector<Value>(late->getResults());
        }));
    event.op->replaceAllUsesWith(loop.getRegionIterArgs().take_back());
  }
  std::exchange(event.op, late)->erase();
}

void LoopBody::append(Operation *op) {
  if (!op || op->getBlock() != loop.getBody() || !appended.insert(op).second)
    return;
  forEachInput(op, [&](Value input) { append(input.getDefiningOp()); });
  op->moveBefore(loop.getBody()->getTerminator());
}

void LoopBody::finish() {
  for (Value value : llvm::to_vector(loop.getYieldedValues()))
    append(value.getDefiningOp());
  // What was not moved is not needed, and comes first.
  SmallVector<Operation *> unused;
  for (Operation &op : loop.getBody()->without_terminator())
    if (!appended.contains(&op) && isMemoryEffectFree(&op))
      unused.push_back(&op);
  for (Operation *op : llvm::reverse(unused))
    op->erase();
}
