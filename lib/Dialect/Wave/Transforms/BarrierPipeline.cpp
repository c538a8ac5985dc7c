//===- BarrierPipeline.cpp - Multistage loops -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// While one step reads its tiles from shared memory, those of the next
// `prefetch` steps are on their way:
//
//     through registers                     copied directly
//
//     for each step i:                      for each step i:
//       load(i + prefetch)                    copy(i + prefetch)
//       multiply(i)                           multiply(i)
//       barrier, if there is one buffer       wait for copy(i + 1)
//       store(i + 1)                          barrier
//       barrier
//
// Loads past the last step are disabled and give zeros, so the loop needs no
// second copy to drain it. Producers run the same loop without the multiplies,
// and the other waves without the loads. `ck-overlap-loops` refines the order.
//
//===----------------------------------------------------------------------===//

#include "Pipelines.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

namespace {
class MultistageLoop {
public:
  explicit MultistageLoop(Loop &loop);
  void emit();

private:
  /// Where an access is in the step that runs `number`th.
  void start(Cursor &cursor, Int number, Int enabled, Int into = 0,
             ValueRange given = {});
  /// Starts to bring a step.
  void fetch(Int number, Int into);
  /// Makes the oldest step that was fetched ready to be read after a barrier.
  void land(Int number, Int into);
  /// Starts a step's loads that do not pass through shared memory.
  void loadEarly(Int number);
  void barrier() {
    if (production)
      BarrierOp::create(b);
  }
  void emitStep(Int number, bool mayBeBeyond);
  void emitLoop();

  Loop &loop;
  Role &role;
  ImplicitLocOpBuilder &b;
  const Production *production;
  bool loads, copies;
  int prefetch, turns;
  /// Registers cannot move while loads are on their way to them, so each set
  /// has a step of its own in the loop's body.
  int unrolled;
  /// Whether a step starts by storing its own tiles, and not ends by storing
  /// the next one's. A loop with reductions or branches has too few MMAs at its
  /// end to hide the stores, and so is spared one store and two barriers.
  bool landsFirst;
  Cursor fetching, landing, early;
  /// What `fetching` and `early` have loaded, oldest first.
  SmallVector<SmallVector<Value>> queue, earlyQueue;
  /// The buffer that is being read, and the one before it.
  Int buffer, previous;
};
} // namespace

MultistageLoop::MultistageLoop(Loop &loop)
    : loop(loop), role(loop.role), b(role.b),
      production(loop.productions.empty() ? nullptr : loop.productions.front()),
      loads(production && role.produces),
      copies(production && !production->copies.empty()),
      prefetch(production ? loop.pipeline.getPrefetch() : 1),
      turns(production ? production->turns : 1),
      unrolled(copies ? 1 : prefetch),
      landsFirst(
          production && !copies && turns == 1 && prefetch == 1 &&
          !getRoles(loop.op) && !loop.pipeline.getTailFirst() &&
          llvm::any_of(loop.body, llvm::IsaPred<wave::ReduceOp, scf::IfOp>)),
      fetching(b, loop.op, role.mapping,
               !loads   ? ArrayRef<Operation *>()
               : copies ? production->copies
                        : production->loads),
      landing(b, loop.op, role.mapping,
              loads ? production->stores : ArrayRef<Operation *>(),
              loads ? production->loads : ArrayRef<Operation *>()),
      early(b, loop.op, role.mapping, loop.loads) {}

void MultistageLoop::start(Cursor &cursor, Int number, Int enabled, Int into,
                           ValueRange given) {
  bool isReordered = loop.pipeline.getTailFirst();
  Int iteration = !isReordered   ? number
                  : number.is(0) ? max(loop.count - 1, 0)
                                 : number - 1;
  cursor.start(loop.getInductionVar(iteration),
               {enabled, isReordered && !number.is(0), into, {}}, given);
}

void MultistageLoop::fetch(Int number, Int into) {
  if (!loads)
    return;
  Int enabled = isLess(number, loop.count);
  start(fetching, number, enabled, into);
  if (copies)
    fetching.emit();
  else if (number.is(0) || !enabled.is(0))
    queue.push_back(fetching.emit());
  fetching.advance();
}

void MultistageLoop::land(Int number, Int into) {
  if (!loads)
    return;
  if (copies) {
    production->waitForCopies(b, prefetch - 1);
    return;
  }
  start(landing, number, /*enabled=*/1, into, queue.front());
  landing.emit();
  landing.advance();
  queue.erase(queue.begin());
}

void MultistageLoop::loadEarly(Int number) {
  if (loop.loads.empty())
    return;
  start(early, number, isLess(number, loop.count));
  earlyQueue.push_back(early.emit());
  early.advance();
}

void MultistageLoop::emitStep(Int number, bool mayBeBeyond) {
  bool isLast = isEqual(number + 1, loop.count).is(1);
  if (!loop.loads.empty()) {
    for (auto [load, tile] : llvm::zip_equal(loop.loads, earlyQueue.front()))
      role.mapping.map(load->getResult(0), tile);
    earlyQueue.erase(earlyQueue.begin());
  }
  if (landsFirst) {
    barrier();
    land(number, 0);
    barrier();
  }
  if (!isLast) {
    loadEarly(number + unrolled);
    fetch(number + prefetch, previous);
    if (loads || !production)
      SchedBarrierOp::create(b);
  }

  // What follows the last read of the buffers runs while the next step lands,
  // unless that would put it within the scope of another production.
  ArrayRef<Operation *> reading = loop.body, deferred;
  if (production && !mayBeBeyond && !isLast && !landsFirst &&
      llvm::none_of(reading, llvm::IsaPred<ProduceOp>)) {
    while (!reading.empty() && !production->isUsedBy(reading.back()))
      reading = reading.drop_back();
    deferred = ArrayRef(loop.body).drop_front(reading.size());
  }
  if (production)
    role.read(*production, buffer);
  Int iteration = number;
  if (loop.pipeline.getTailFirst() &&
      role.live.contains(loop.op.getInductionVar()))
    iteration = select(isEqual(number, 0), loop.count, number,
                       loop.op.getStep().getType()) -
                1;
  role.branch(mayBeBeyond ? isLess(number, loop.count) : 1, loop.carried, {},
              [&] {
                loop.begin(loop.getInductionVar(iteration));
                role.emit(reading);
                if (deferred.empty())
                  loop.end();
              });
  if (isLast || landsFirst)
    return;

  previous = buffer;
  buffer = turns == 1   ? 0
           : turns == 2 ? buffer ^ 1
                        : select(isEqual(buffer, turns - 1), 0, buffer + 1);
  if (turns == 1)
    barrier();
  if (!copies)
    land(number + 1, buffer);
  if (!deferred.empty()) {
    role.emit(deferred);
    loop.end();
  }
  if (copies)
    land(number + 1, buffer);
  barrier();
}

void MultistageLoop::emitLoop() {
  auto getHeld = [&] {
    SmallVector<Value *> held;
    for (auto &tiles : llvm::concat<SmallVector<Value>>(queue, earlyQueue))
      llvm::append_range(held, llvm::make_pointer_range(tiles));
    for (auto *values :
         {&fetching.counters, &landing.counters, &early.counters})
      llvm::append_range(held, llvm::make_pointer_range(*values));
    return held;
  };
  SmallVector<Int *> counters;
  if (unrolled % turns != 0)
    counters = {&buffer, &previous};
  bool isHarmless = (loop.count % unrolled).is(0) ||
                    loop.pipeline.getIgnoresZeros() || loop.body.empty();
  loop.build({0, loop.count, unrolled}, getHeld, counters, [&](Int number) {
    for (int i : llvm::seq(unrolled))
      emitStep(number + i, /*mayBeBeyond=*/i > 0 && !isHarmless);
  });
}

void MultistageLoop::emit() {
  // The last run of the loop may still be reading.
  if (!landsFirst && loop.op->getParentOfType<scf::ForOp>())
    barrier();
  previous = turns - 1;
  for (int number : llvm::seq(prefetch)) {
    if (number < unrolled)
      loadEarly(number);
    fetch(number, number);
    if (!landsFirst && (copies || number + 1 == prefetch))
      land(0, 0);
  }
  if (!landsFirst)
    barrier();

  int64_t count = loop.count.getConstant().value_or(INT64_MAX);
  if (count <= unrolled) {
    for (int64_t number = 0; number < count; ++number)
      emitStep(number, /*mayBeBeyond=*/false);
  } else {
    emitLoop();
  }
  if (loads && copies)
    production->waitForCopies(b, 0);
}

void wave::emitMultistageLoop(Loop &loop) { MultistageLoop(loop).emit(); }

namespace {
struct BarrierPipelines : Synchronization {
  void emitOnce(Role &role, const Production &production) override {
    ImplicitLocOpBuilder &b = role.b;
    if (production.op->getParentOfType<scf::ForOp>())
      BarrierOp::create(b);
    if (role.produces) {
      bool copies = !production.copies.empty();
      Cursor cursor(b, production.op, role.mapping,
                    copies ? production.copies : production.stores);
      cursor.emit();
      if (copies)
        production.waitForCopies(b, 0);
    }
    BarrierOp::create(b);
  }

  void emitLoop(Loop &loop) override { emitMultistageLoop(loop); }
};
} // namespace

std::unique_ptr<Synchronization> wave::createBarrierPipelines() {
  return std::make_unique<BarrierPipelines>();
}
