//===- MbarrierPipeline.cpp - Warp-specialized loops ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each buffer has two mbarriers: producers say that it is full, and consumers
// that it is empty. Nothing else joins them, so producers go on to the next
// tile during an epilogue. In a cluster, a producer also fills the buffers of
// other workgroups, and so waits for the consumers of all.
//
//===----------------------------------------------------------------------===//

#include "Pipelines.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

namespace {
/// A production's mbarriers, and a role's place among its buffers.
struct Ring {
  void advance(Type type) {
    Int wraps = isEqual(buffer, turns - 1);
    parity = select(wraps, parity ^ 1, parity, type);
    buffer = select(wraps, 0, buffer + 1, type);
  }

  /// Those that say full, and then those that say empty.
  Value mbarriers;
  int turns;
  /// The next buffer, and the parity of the phase that it is in.
  Int buffer, parity;
};

class MbarrierPipelines : public Synchronization {
public:
  MbarrierPipelines(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                    ArrayRef<Production> productions, int waveSize);

  void emitOnce(Role &role, const Production &production,
                function_ref<void()> buildReaders) override;
  void emitLoop(Loop &loop) override {
    loop.role.produces ? emitProducerLoop(loop) : emitConsumerLoop(loop);
  }
  void emitRole(Role &role, function_ref<void()> buildRole) override;
  SmallVector<Int *> getState(const Production &production) override {
    Ring &ring = rings[production.op];
    return {&ring.buffer, &ring.parity};
  }

private:
  Value get(Int value) { return value.get(b, b.getI32Type()); }
  void waitUntilFull(Role &role, const Production &production);
  void release(const Ring &ring, Int number, Int enabled = 1);
  /// Waits for the next buffer, starts TMA's copies to it and then those of
  /// lanes, and advances.
  void fill(const Production &production, Cursor &tma, Cursor &lanes,
            Int enabled = 1);
  void emitProducerLoop(Loop &loop);
  void emitConsumerLoop(Loop &loop);

  ImplicitLocOpBuilder &b;
  TileBuilder builder;
  /// The threads of the consumers, and the producers that take part.
  int consumers, producers, waveSize, cluster;
  bool hasCopies = false;
  llvm::MapVector<Operation *, Ring> rings;
};
} // namespace

static ArrayRef<Operation *> getLaneWrites(const Production &production) {
  return production.copies.empty() ? production.stores : production.copies;
}

MbarrierPipelines::MbarrierPipelines(ImplicitLocOpBuilder &b,
                                     plan::KernelOp kernel,
                                     ArrayRef<Production> productions,
                                     int waveSize)
    : b(b), builder(b, b.getI32Type()),
      consumers(kernel->getAttrOfType<RolesAttr>(WaveDialect::kRolesAttrName)
                    .getConsumers()),
      producers(1), waveSize(waveSize), cluster(kernel.getCluster()) {
  // One thread can run TMA, but shuffles take a wave.
  kernel.walk([&](gpu::ShuffleOp) { producers = waveSize; });
  kernel.walk([&](ExtractOp) { producers = waveSize; });
  for (const Production &production : productions) {
    if (!getLaneWrites(production).empty())
      producers = kernel.getThreads() - consumers;
    hasCopies |= !production.copies.empty();
    rings[production.op] = {builder.allocate(SharedType::get(
                                2 * production.turns, 1, b.getI64Type())),
                            production.turns, 0, 0};
  }
  builder.branch(isEqual(builder.getThread(), 0), {}, [&] {
    for (const Ring &ring : llvm::make_second_range(rings)) {
      for (int number : llvm::seq(ring.turns)) {
        MbarrierInitOp::create(b, ring.mbarriers, get(number), producers);
        MbarrierInitOp::create(b, ring.mbarriers, get(number + ring.turns),
                               cluster * consumers / waveSize);
      }
    }
  });
  if (cluster > 1)
    ClusterBarrierOp::create(b);
  else
    BarrierOp::create(b);
}

void MbarrierPipelines::emitRole(Role &role, function_ref<void()> buildRole) {
  for (Ring &ring : llvm::make_second_range(rings))
    ring.buffer = ring.parity = 0;
  if (role.consumes) {
    buildRole();
    // The mbarriers must last while other workgroups arrive at them.
    if (cluster > 1)
      ClusterBarrierOp::create(b);
    return;
  }
  builder.branch(isLess(builder.getThread(), consumers + producers), {},
                 buildRole);
  if (hasCopies)
    AsyncWaitOp::create(b, 0, 0);
}

void MbarrierPipelines::waitUntilFull(Role &role,
                                      const Production &production) {
  Ring &ring = rings[production.op];
  Value own = get(ring.buffer);
  MbarrierWaitOp::create(b, ring.mbarriers, own, get(ring.parity),
                         !getLaneWrites(production).empty());
  role.read(production, ring.buffer);
}

void MbarrierPipelines::release(const Ring &ring, Int number, Int enabled) {
  Int lane = builder.getThread() % waveSize;
  Value arrives =
      ((cluster > 1 ? isLess(lane, cluster) : isEqual(lane, 0)) && enabled)
          .getBool(b);
  Value empty = get(number + ring.turns);
  MbarrierArriveOp::create(b, ring.mbarriers, empty, arrives,
                           /*after_copies=*/false,
                           cluster > 1 ? get(lane) : Value());
}

void MbarrierPipelines::fill(const Production &production, Cursor &tma,
                             Cursor &lanes, Int enabled) {
  Ring &ring = rings[production.op];
  builder.branch(enabled, {}, [&] {
    // The phase before the first counts as ended.
    Value empty = get(ring.buffer + ring.turns);
    MbarrierWaitOp::create(b, ring.mbarriers, empty, get(ring.parity ^ 1));
    // Each copy of the code is for one branch alone.
    if (!production.tmaLoads.empty())
      builder.branch(producers == 1 ? 1
                                    : isEqual(builder.getThread(), consumers),
                     {}, [&] { Cursor(tma).emit(); });
    Cursor(lanes).emit();
    Value full = get(ring.buffer);
    MbarrierArriveOp::create(b, ring.mbarriers, full, Int(1).getBool(b),
                             !production.copies.empty(), /*rank=*/nullptr);
  });
  Ring before = ring;
  ring.advance(b.getI32Type());
  ring.buffer = select(enabled, ring.buffer, before.buffer, b.getI32Type());
  ring.parity = select(enabled, ring.parity, before.parity, b.getI32Type());
}

void MbarrierPipelines::emitOnce(Role &role, const Production &production,
                                 function_ref<void()> buildReaders) {
  Ring &ring = rings[production.op];
  if (role.produces) {
    Cursor tma(b, production.op, role.mapping, production.tmaLoads);
    Cursor lanes(b, production.op, role.mapping, getLaneWrites(production));
    tma.start({}, {1, false, 0, ring.mbarriers});
    fill(production, tma, lanes);
    return buildReaders();
  }
  waitUntilFull(role, production);
  buildReaders();
  if (production.op->getParentOfType<scf::ForOp>())
    release(ring, 0);
  ring.advance(b.getI32Type());
}

void MbarrierPipelines::emitProducerLoop(Loop &loop) {
  const Production &production = *loop.production;
  Ring &ring = rings[production.op];
  const IRMapping &outer = loop.role.mapping;
  Cursor fetching(b, loop.op, outer, production.loads);
  Cursor tma(b, loop.op, outer, production.tmaLoads);
  Cursor lanes(b, loop.op, outer, getLaneWrites(production), production.loads);
  auto fetch = [&](Int number) {
    fetching.start(loop.getInductionVar(number),
                   {isLess(number, loop.count), false, 0, {}});
    SmallVector<Value> tiles = fetching.emit();
    fetching.advance();
    return tiles;
  };
  // Tiles that pass through registers wait there, each in a step of its own.
  int held = production.loads.empty() ? 1 : loop.pipeline.getPrefetch();
  auto queue = llvm::map_to_vector(llvm::seq(held), fetch);
  auto getHeld = [&] {
    SmallVector<Value *> places;
    for (SmallVector<Value> &tiles : queue)
      llvm::append_range(places, llvm::make_pointer_range(tiles));
    for (Cursor *cursor : {&fetching, &tma, &lanes})
      llvm::append_range(places, llvm::make_pointer_range(cursor->counters));
    return places;
  };
  loop.build({0, loop.count, held}, getHeld, {}, [&](Int first) {
    for (auto [i, tiles] : llvm::enumerate(queue)) {
      Int number = first + i, exists = i == 0 || (loop.count % held).is(0)
                                           ? 1
                                           : isLess(number, loop.count);
      Value index = loop.getInductionVar(number);
      Adjustment into = {1, false, ring.buffer, ring.mbarriers};
      tma.start(index, into);
      lanes.start(index, into, tiles);
      fill(production, tma, lanes, exists);
      tma.advance();
      lanes.advance();
      tiles = fetch(number + held);
      if (loop.body.empty())
        continue;
      SmallVector<Int *> state = loop.role.getState(loop.op);
      loop.role.branch(exists, loop.carried, state, [&] {
        loop.begin(index);
        loop.role.emit(loop.body);
        loop.end();
      });
    }
  });
}

/// The waits of a loop that does nothing with its accumulators but hand them
/// from one wgmma to the next. None if it does more.
static SmallVector<WgmmaWaitOp> getDeferrableWaits(Loop &loop) {
  auto isHandedOn = [&](Value acc) {
    if (!acc || !acc.hasOneUse())
      return false;
    OpOperand *use = &*acc.use_begin();
    if (use->getOwner() == loop.op.getBody()->getTerminator()) {
      acc = loop.op.getRegionIterArg(use->getOperandNumber());
      use = acc.hasOneUse() ? &*acc.use_begin() : nullptr;
    }
    auto next = use ? dyn_cast<WgmmaOp>(use->getOwner()) : nullptr;
    return next && next.getAcc() == acc && next->getParentOp() == loop.op;
  };
  SmallVector<WgmmaWaitOp> waits;
  for (Operation *op : loop.body) {
    auto wait = dyn_cast<WgmmaWaitOp>(op);
    auto wgmma = dyn_cast<WgmmaOp>(op);
    // An operand in registers must not change while it is being read.
    if (wait    ? !isHandedOn(wait.getResult())
        : wgmma ? !isa<SharedType>(wgmma.getB().front().getType())
                : !isMemoryEffectFree(op))
      return {};
    if (wait)
      waits.push_back(wait);
  }
  return waits;
}

static int countWords(ArrayRef<Operation *> loads) {
  int words = 0;
  for (Operation *load : loads) {
    auto type = cast<RankedTensorType>(load->getResult(0).getType());
    words +=
        Layout(type).countWords(plan::getStorageBytes(type.getElementType()));
  }
  return words;
}

void MbarrierPipelines::emitConsumerLoop(Loop &loop) {
  constexpr int kMostWordsAhead = 8;
  Role &role = loop.role;
  Ring &ring = rings[loop.production->op];
  // A buffer is given back while the next one's multiplies keep the CU busy.
  SmallVector<WgmmaWaitOp> waits = getDeferrableWaits(loop);
  role.skipped.insert_range(waits);
  auto waitForAll = [&] {
    for (Value &acc : loop.carried)
      if (!waits.empty() && isTile(acc.getType()))
        acc = WgmmaWaitOp::create(b, acc.getType(), 0, acc).getResult();
  };
  // Otherwise LLVM sets the accumulators again beside an empty loop, and ptxas
  // may take that for a write while multiplies are under way.
  waitForAll();

  Int previous = 0;
  SmallVector<Int *> counters;
  if (!waits.empty())
    counters = {&previous};
  Cursor early(b, loop.op, role.mapping, loop.loads);
  auto loadEarly = [&](Int number, Int enabled) {
    early.start(loop.getInductionVar(number), {enabled, false, 0, {}});
    SmallVector<Value> tiles = early.emit();
    early.advance();
    return tiles;
  };
  // Large loads have only the wait for their own buffer to hide behind.
  bool runsAhead = countWords(loop.loads) <= kMostWordsAhead;
  SmallVector<Value> next;
  if (runsAhead)
    next = loadEarly(0, isLess(0, loop.count));
  auto getHeld = [&] {
    return SmallVector<Value *>(
        llvm::make_pointer_range(llvm::concat<Value>(early.counters, next)));
  };
  loop.build({0, loop.count}, getHeld, counters, [&](Int number) {
    SmallVector<Value> tiles =
        runsAhead
            ? std::exchange(
                  next, loadEarly(number + 1, isLess(number + 1, loop.count)))
            : loadEarly(number, 1);
    for (auto [load, tile] : llvm::zip_equal(loop.loads, tiles))
      role.mapping.map(load->getResult(0), tile);

    Value index = loop.getInductionVar(number);
    waitUntilFull(role, *loop.production);
    loop.begin(index);
    role.emit(loop.body);
    loop.end();
    if (waits.empty()) {
      release(ring, ring.buffer);
    } else {
      WgmmaWaitOp::create(b, Type(), waits.size(), Value());
      release(ring, std::exchange(previous, ring.buffer), isLess(0, number));
    }
    ring.advance(b.getI32Type());
  });
  waitForAll();
  if (!waits.empty())
    release(ring, previous, isLess(0, loop.count));
}

std::unique_ptr<Synchronization>
wave::createMbarrierPipelines(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                              ArrayRef<Production> productions, int waveSize) {
  return std::make_unique<MbarrierPipelines>(b, kernel, productions, waveSize);
}
