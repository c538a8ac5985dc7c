//===- ChainedLoop.cpp - Loops whose wgmma ops feed each other ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A wgmma is waited for only where its result is needed, and each buffer is
// taken just before its first reader and given back after its last.
//
// With an overlap, the last wgmma runs an iteration late. In attention, the
// softmax of one tile then runs beside `P V` of the tile before:
//
//     S = Q K[0]^T; P = softmax(S)
//     for each later step i:
//       start S = Q K[i]^T
//       start O += P V[i - 1]
//       wait for S; S = softmax(S)
//       wait for O; P = S
//     O += P V[last]
//
// With ping-pong, the warpgroups also take turns at the two starts.
//
//===----------------------------------------------------------------------===//

#include "MbarrierPipeline.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

namespace {
using Ops = SmallVector<Operation *>;

class ChainedLoop {
public:
  ChainedLoop(MbarrierPipelines &pipelines, Loop &loop);
  void emit();

private:
  /// Whether the last wgmma can run an iteration late. If so, this sorts the
  /// body into its parts.
  bool split();
  void emitOverlapped();
  /// Emits ops of an iteration, which may be the last.
  void emit(ArrayRef<Operation *> ops, Int isLast);
  /// Waits for the first `count` of the wgmma ops that are under way.
  void wait(size_t count);
  void waitForAll() { wait(running.size()); }
  /// Emits the `early` ops of iteration `number`, and after those that start
  /// MMAs `buildBetween`.
  void emitEarly(Int number, function_ref<void()> buildBetween);
  /// Emits the `late` ops of the iteration that left `handed`.
  void emitLate(Int isLast);
  /// Updates the carried value of the late ops, or all the others.
  void carry(bool ofLate);

  struct Buffers {
    const Production *production;
    bool runsAhead;
    /// The first and the last of the body's ops that read them.
    Operation *first, *last;
    /// The buffer of the early ops, and that of the late ones.
    Int number = 0, previous = 0;
  };
  struct Running {
    WgmmaWaitOp wait;
    Value acc;
    /// What it is the last to read, and whether that is then given back.
    SmallVector<std::tuple<const Production *, Int, Int>, 2> releases = {};
  };

  MbarrierPipelines &pipelines;
  Loop &loop;
  Role &role;
  ImplicitLocOpBuilder &b;
  SmallVector<Buffers, 4> buffers;
  SmallVector<Running, 4> running;

  /// The ops up to the last but one wgmma, those that only make the operand of
  /// the last, and those between. They are the early ones.
  Ops head, middle, tail;
  /// What depends on the accumulator of the last wgmma.
  SetVector<Operation *> late;
  unsigned accPosition = 0;
  /// The values that the late ops take from the early ones, and their copies.
  SmallVector<Value> crossing, handed;
};
} // namespace

/// The wait that follows `op`, if that is a wgmma.
static WgmmaWaitOp getWait(Operation *op) {
  return isa<WgmmaOp>(op) && op->hasOneUse()
             ? dyn_cast<WgmmaWaitOp>(*op->user_begin())
             : nullptr;
}

static bool hasWgmma(Operation *op) {
  return op->walk([](WgmmaOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

ChainedLoop::ChainedLoop(MbarrierPipelines &pipelines, Loop &loop)
    : pipelines(pipelines), loop(loop), role(loop.role), b(role.b) {
  auto add = [&](const Production *production, bool runsAhead) {
    auto readers = llvm::filter_to_vector(
        loop.body, [&](Operation *op) { return production->isUsedBy(op); });
    if (readers.empty())
      readers = {loop.body.front()};
    buffers.push_back({production, runsAhead, readers.front(), readers.back()});
  };
  for (const Production *production : loop.productions)
    add(production, /*runsAhead=*/true);
  // What the whole loop reads is free for the next tile after its last read.
  for (const Production *production :
       std::exchange(role.lastReaders[loop.op], {}))
    if (production->op->getParentOfType<scf::ForOp>())
      add(production, /*runsAhead=*/false);
}

void ChainedLoop::wait(size_t count) {
  for (Running &own : MutableArrayRef(running).take_front(count))
    role.mapping.map(own.wait.getResult(),
                     WgmmaWaitOp::create(b, own.acc.getType(),
                                         running.size() - count, own.acc)
                         .getResult());
  for (Running &own : MutableArrayRef(running).take_front(count)) {
    for (auto [production, number, enabled] : own.releases)
      pipelines.release(*production, number, enabled);
    role.releaseAfter(own.wait);
  }
  running.erase(running.begin(), running.begin() + count);
}

void ChainedLoop::emit(ArrayRef<Operation *> ops, Int isLast) {
  for (Operation *op : ops) {
    if (auto waiting = dyn_cast<WgmmaWaitOp>(op);
        waiting && waiting.getAcc() && waiting.getAcc().getDefiningOp() &&
        getWait(waiting.getAcc().getDefiningOp()))
      continue;
    SetVector<Value> inputs = getInputs(op);
    size_t needed = !isa<WgmmaOp>(op) && hasWgmma(op) ? running.size() : 0;
    for (auto [position, own] : llvm::enumerate(running))
      if (inputs.contains(own.wait.getResult()))
        needed = std::max(needed, position + 1);
    wait(needed);

    auto getNumber = [&](Buffers &own) -> Int & {
      return late.contains(op) && !late.contains(own.first) ? own.previous
                                                            : own.number;
    };
    for (Buffers &own : buffers) {
      if (own.runsAhead && own.first == op)
        own.number = pipelines.acquire(*own.production);
      role.read(*own.production, getNumber(own));
    }
    role.emit(op);
    WgmmaWaitOp waiting = getWait(op);
    if (waiting)
      running.push_back({waiting, role.mapping.lookup(op->getResult(0))});
    for (Buffers &own : buffers) {
      Int enabled = own.runsAhead ? 1 : isLast;
      if (own.last == op && waiting)
        running.back().releases.emplace_back(own.production, getNumber(own),
                                             enabled);
      else if (own.last == op)
        pipelines.release(*own.production, getNumber(own), enabled);
    }
  }
}

bool ChainedLoop::split() {
  auto mmas = llvm::filter_to_vector(loop.body, getWait);
  if (mmas.size() < 2)
    return false;
  Value sum = getWait(mmas.back()).getResult();
  Operation *yield = loop.op.getBody()->getTerminator();
  if (!sum.hasOneUse() || *sum.user_begin() != yield)
    return false;
  accPosition = sum.use_begin()->getOperandNumber();

  DenseSet<Value> dependent = {loop.op.getRegionIterArg(accPosition)};
  SetVector<Operation *> found;
  for (Operation *op : loop.body) {
    if (llvm::none_of(getInputs(op),
                      [&](Value x) { return dependent.contains(x); }))
      continue;
    found.insert(op);
    dependent.insert_range(op->getResults());
  }
  // Shared memory that the waves write themselves has room for one iteration.
  auto writesShared = [](Operation *op) {
    return op->walk([](StoreSharedOp) { return WalkResult::interrupt(); })
        .wasInterrupted();
  };
  if (!found.contains(mmas.back()) ||
      llvm::count_if(found, std::not_fn(isMemoryEffectFree)) != 2 ||
      llvm::count_if(yield->getOperands(),
                     [&](Value x) { return dependent.contains(x); }) != 1 ||
      llvm::any_of(loop.body, llvm::IsaPred<ProduceOp>) ||
      llvm::any_of(loop.body, writesShared))
    return false;

  late = std::move(found);
  SetVector<Value> taken;
  for (Operation *op : late)
    for (Value input : getInputs(op))
      if (input.getParentBlock() == loop.op.getBody() &&
          !dependent.contains(input))
        taken.insert(input);
  crossing = taken.takeVector();

  // The operand is made by slices of one map.
  DenseSet<Operation *> making = {mmas.back()};
  for (Operation *op : llvm::reverse(loop.body))
    if (isa<SliceOp, ConvertLayoutOp, wave::MapOp>(op) && !late.contains(op) &&
        llvm::all_of(op->getUsers(), [&](Operation *user) {
          return making.contains(user) && !isa<wave::MapOp>(user);
        }))
      making.insert(op);
  for (Operation *op : loop.body)
    if (!late.contains(op))
      (making.contains(op)                   ? tail
       : mmas.end()[-2]->isBeforeInBlock(op) ? middle
                                             : head)
          .push_back(op);
  return true;
}

void ChainedLoop::carry(bool ofLate) {
  for (auto [position, value] : llvm::zip_equal(loop.positions, loop.carried))
    if ((position == accPosition) == ofLate)
      value =
          role.mapping.lookupOrDefault(loop.op.getYieldedValues()[position]);
}

void ChainedLoop::emitLate(Int isLast) {
  IRMapping present = role.mapping;
  role.mapping.map(crossing, handed);
  emit(late.getArrayRef(), isLast);
  for (Value value : crossing)
    if (Value copy = present.lookupOrNull(value))
      role.mapping.map(value, copy);
}

void ChainedLoop::emitEarly(Int number, function_ref<void()> buildBetween) {
  Int isLast = isEqual(number + 1, loop.count);
  loop.begin(loop.getInductionVar(number));
  emit(head, isLast);
  buildBetween();
  emit(middle, isLast);

  // LLVM would sink the work since the last wait below the next. It cannot pass
  // one that hands its results on.
  if (!running.empty()) {
    SetVector<Value> results(llvm::from_range, loop.op.getYieldedValues());
    for (Operation *op : tail)
      results.insert_range(op->getOperands());
    for (Value value : results)
      if (isTile(value.getType()) && getElementTypeOrSelf(value).isF32() &&
          llvm::is_contained(middle, value.getDefiningOp()) &&
          !value.getDefiningOp<WgmmaWaitOp>())
        role.mapping.map(value, WgmmaWaitOp::create(b, value.getType(), 0,
                                                    role.mapping.lookup(value))
                                    .getResult());
  }
  // The last wgmma reads its operand's registers until it ends.
  waitForAll();
  emit(tail, isLast);
  carry(/*ofLate=*/false);
  for (auto [value, copy] : llvm::zip_equal(crossing, handed))
    copy = role.mapping.lookup(value);
  for (Buffers &own : buffers)
    own.previous = own.number;
}

void ChainedLoop::emitOverlapped() {
  handed.resize(crossing.size());
  emitEarly(0, [] {});
  SmallVector<Int *> counters;
  for (Buffers &own : buffers)
    if (own.runsAhead && late.contains(own.last) && !late.contains(own.first))
      counters.push_back(&own.previous);
  auto getHeld = [&] {
    return SmallVector<Value *>(llvm::make_pointer_range(handed));
  };
  bool takesTurns =
      loop.op->getAttrOfType<OverlapAttr>(WaveDialect::kOverlapAttrName)
          .getKind() == OverlapKind::PingPong;
  loop.build({1, loop.count}, getHeld, counters, [&](Int number) {
    if (takesTurns)
      pipelines.waitForTurn();
    emitEarly(number, [&] {
      emitLate(/*isLast=*/0);
      if (takesTurns)
        pipelines.passTurn();
    });
    carry(/*ofLate=*/true);
  });
  loop.begin(loop.getInductionVar(0));
  emitLate(/*isLast=*/1);
  waitForAll();
  carry(/*ofLate=*/true);
}

void ChainedLoop::emit() {
  if (loop.op->hasAttr(WaveDialect::kOverlapAttrName) && split()) {
    role.branch(isLess(0, loop.count), loop.carried, role.getState(loop.op),
                [&] { emitOverlapped(); });
  } else {
    loop.build({0, loop.count}, {}, {}, [&](Int number) {
      loop.begin(loop.getInductionVar(number));
      emit(loop.body, isEqual(number + 1, loop.count));
      waitForAll();
      loop.end();
    });
  }
  for (Buffers &own : buffers)
    if (!own.runsAhead)
      pipelines.release(*own.production, 0, isAtMost(loop.count, 0));
}

void wave::emitChainedLoop(MbarrierPipelines &pipelines, Loop &loop) {
  ChainedLoop(pipelines, loop).emit();
}
