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

#include "MbarrierPipeline.h"

#include "CK/Dialect/Lane/IR/Lane.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

constexpr int kWarpgroupThreads = 128;

static ArrayRef<Operation *> getLaneWrites(const Production &production) {
  return production.copies.empty() ? production.stores : production.copies;
}

static bool feedsWgmma(const Production &production) {
  return llvm::any_of(production.buffers, [](Value buffer) {
    return llvm::any_of(buffer.getUsers(), llvm::IsaPred<WgmmaOp>);
  });
}

MbarrierPipelines::MbarrierPipelines(ImplicitLocOpBuilder &b,
                                     plan::KernelOp kernel,
                                     ArrayRef<Production> productions,
                                     int waveSize)
    : b(b), builder(b, b.getI32Type()),
      consumers(kernel->getAttrOfType<RolesAttr>(WaveDialect::kRolesAttrName)
                    .getConsumers()),
      producers(1), waveSize(waveSize), cluster(kernel.getCluster()),
      warpgroups(consumers / kWarpgroupThreads) {
  kernel.walk([&](scf::ForOp loop) {
    auto overlap =
        loop->getAttrOfType<OverlapAttr>(WaveDialect::kOverlapAttrName);
    takesTurns |=
        overlap && overlap.getKind() == OverlapKind::PingPong && warpgroups > 1;
  });
  // One thread can run TMA, but shuffles take a wave.
  kernel.walk([&](gpu::ShuffleOp) { producers = waveSize; });
  kernel.walk([&](ExtractOp) { producers = waveSize; });
  for (const Production &production : productions) {
    if (!getLaneWrites(production).empty())
      producers = kernel.getThreads() - consumers;
    hasCopies |= !production.copies.empty();
    pipelines[production.op] = {builder.allocate(SharedType::get(
                                    2 * production.turns, 1, b.getI64Type())),
                                production.turns, 0, 0,
                                cluster == 1 &&
                                    !getLaneWrites(production).empty() &&
                                    !feedsWgmma(production)};
  }
  builder.branch(isEqual(builder.getThread(), 0), {}, [&] {
    for (const PipelineState &pipeline : llvm::make_second_range(pipelines)) {
      for (int number : llvm::seq(pipeline.turns)) {
        MbarrierInitOp::create(b, pipeline.mbarriers, get(number), producers);
        MbarrierInitOp::create(
            b, pipeline.mbarriers, get(number + pipeline.turns),
            pipeline.takesAllLanes ? consumers
                                   : cluster * consumers / waveSize);
      }
    }
  });
  if (cluster > 1)
    ClusterBarrierOp::create(b);
  else
    BarrierOp::create(b);
}

void MbarrierPipelines::emitRole(Role &role, function_ref<void()> buildRole) {
  for (PipelineState &pipeline : llvm::make_second_range(pipelines))
    pipeline.buffer = pipeline.parity = 0;
  if (role.consumes) {
    // The last warpgroup gives the first its turn, once more than that takes
    // it.
    if (takesTurns) {
      warpgroup = Int(b, lane::ReadFirstLaneOp::create(
                             b, get(builder.getThread() / kWarpgroupThreads)));
      builder.branch(isEqual(warpgroup, warpgroups - 1), {},
                     [&] { passTurn(); });
    }
    buildRole();
    if (takesTurns)
      builder.branch(isEqual(warpgroup, 0), {}, [&] { waitForTurn(); });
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

void MbarrierPipelines::meet(Int other, bool arrives) {
  constexpr int kFirstFreeBarrier = 2;
  if (takesTurns)
    NamedBarrierOp::create(b, get(other + kFirstFreeBarrier),
                           2 * kWarpgroupThreads, arrives);
}

void MbarrierPipelines::waitForTurn() { meet(warpgroup, /*arrives=*/false); }

void MbarrierPipelines::passTurn() {
  meet(select(isEqual(warpgroup, warpgroups - 1), 0, warpgroup + 1,
              b.getI32Type()),
       /*arrives=*/true);
}

Int MbarrierPipelines::acquire(const Production &production) {
  PipelineState &pipeline = pipelines[production.op];
  Int number = pipeline.turns == 1 ? 0 : pipeline.buffer;
  Value own = get(number);
  // wgmma sees what lanes have written only after a fence.
  bool needsFence =
      !getLaneWrites(production).empty() && feedsWgmma(production);
  MbarrierWaitOp::create(b, pipeline.mbarriers, own, get(pipeline.parity),
                         needsFence);
  pipeline.advance(b.getI32Type());
  return number;
}

void MbarrierPipelines::release(const Production &production, Int number,
                                Int enabled) {
  if (enabled.is(0))
    return;
  const PipelineState &pipeline = pipelines[production.op];
  Int lane = builder.getThread() % waveSize;
  Value arrives = ((pipeline.takesAllLanes ? 1
                    : cluster > 1          ? isLess(lane, cluster)
                                           : isEqual(lane, 0)) &&
                   enabled)
                      .getBool(b);
  Value empty = get(number + pipeline.turns);
  MbarrierArriveOp::create(b, pipeline.mbarriers, empty, arrives,
                           /*after_copies=*/false,
                           cluster > 1 ? get(lane) : Value());
}

void MbarrierPipelines::fill(const Production &production, Cursor &tma,
                             Cursor &lanes, Int enabled) {
  PipelineState &pipeline = pipelines[production.op];
  builder.branch(enabled, {}, [&] {
    // The phase before the first counts as ended.
    Value empty = get(pipeline.buffer + pipeline.turns);
    MbarrierWaitOp::create(b, pipeline.mbarriers, empty,
                           get(pipeline.parity ^ 1));
    // Each copy of the code is for one branch alone.
    if (!production.tmaLoads.empty())
      builder.branch(producers == 1 ? 1
                                    : isEqual(builder.getThread(), consumers),
                     {}, [&] { Cursor(tma).emit(); });
    Cursor(lanes).emit();
    Value full = get(pipeline.buffer);
    MbarrierArriveOp::create(b, pipeline.mbarriers, full, Int(1).getBool(b),
                             !production.copies.empty(), /*rank=*/nullptr);
  });
  PipelineState before = pipeline;
  pipeline.advance(b.getI32Type());
  pipeline.buffer =
      select(enabled, pipeline.buffer, before.buffer, b.getI32Type());
  pipeline.parity =
      select(enabled, pipeline.parity, before.parity, b.getI32Type());
}

void MbarrierPipelines::emitOnce(Role &role, const Production &production) {
  if (!role.produces)
    return (void)acquire(production);
  Cursor tma(b, production.op, role.mapping, production.tmaLoads);
  Cursor lanes(b, production.op, role.mapping, getLaneWrites(production));
  tma.start({}, {1, false, 0, pipelines[production.op].mbarriers});
  fill(production, tma, lanes);
}

void MbarrierPipelines::releaseOnce(const Production &production) {
  if (production.op->getParentOfType<scf::ForOp>())
    release(production, 0);
}

void MbarrierPipelines::emitLoop(Loop &loop) {
  if (loop.role.produces)
    emitProducerLoop(loop);
  else if (loop.productions.size() > 1 ||
           (loop.op->hasAttr(WaveDialect::kOverlapAttrName) &&
            loop.loads.empty()))
    emitChainedLoop(*this, loop);
  else
    emitConsumerLoop(loop);
}

namespace {
/// What a producer keeps of one production from step to step.
struct Feed {
  Feed(Loop &loop, const Production &production)
      : production(production),
        fetching(loop.role.b, loop.op, loop.role.mapping, production.loads),
        tma(loop.role.b, loop.op, loop.role.mapping, production.tmaLoads),
        lanes(loop.role.b, loop.op, loop.role.mapping,
              getLaneWrites(production), production.loads) {}

  SmallVector<Value> fetch(Loop &loop, Int number) {
    fetching.start(loop.getInductionVar(number),
                   {isLess(number, loop.count), false, 0, {}});
    SmallVector<Value> tiles = fetching.emit();
    fetching.advance();
    return tiles;
  }

  const Production &production;
  Cursor fetching, tma, lanes;
  /// Tiles that pass through registers wait there, each in a step of its own.
  SmallVector<SmallVector<Value>> queue;
};
} // namespace

void MbarrierPipelines::emitProducerLoop(Loop &loop) {
  std::vector<Feed> feeds;
  int held = 1;
  for (const Production *production : loop.productions) {
    feeds.emplace_back(loop, *production);
    if (!production->loads.empty())
      held = loop.pipeline.getPrefetch();
  }
  for (int number : llvm::seq(held))
    for (Feed &feed : feeds)
      feed.queue.push_back(feed.fetch(loop, number));
  auto getHeld = [&] {
    SmallVector<Value *> places;
    for (Feed &feed : feeds) {
      for (SmallVector<Value> &tiles : feed.queue)
        llvm::append_range(places, llvm::make_pointer_range(tiles));
      for (Cursor *cursor : {&feed.fetching, &feed.tma, &feed.lanes})
        llvm::append_range(places, llvm::make_pointer_range(cursor->counters));
    }
    return places;
  };
  loop.build({0, loop.count, held}, getHeld, {}, [&](Int first) {
    for (int i : llvm::seq(held)) {
      Int number = first + i, exists = i == 0 || (loop.count % held).is(0)
                                           ? 1
                                           : isLess(number, loop.count);
      Value index = loop.getInductionVar(number);
      for (Feed &feed : feeds) {
        PipelineState &pipeline = pipelines[feed.production.op];
        Adjustment into = {1, false, pipeline.buffer, pipeline.mbarriers};
        feed.tma.start(index, into);
        feed.lanes.start(index, into, feed.queue[i]);
        fill(feed.production, feed.tma, feed.lanes, exists);
        feed.tma.advance();
        feed.lanes.advance();
        feed.queue[i] = feed.fetch(loop, number + held);
      }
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
  const Production &production = *loop.productions.front();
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
    Int buffer = acquire(production);
    role.read(production, buffer);
    loop.begin(index);
    role.emit(loop.body);
    loop.end();
    if (waits.empty()) {
      release(production, buffer);
    } else {
      WgmmaWaitOp::create(b, Type(), waits.size(), Value());
      release(production, std::exchange(previous, buffer), isLess(0, number));
    }
  });
  waitForAll();
  if (!waits.empty())
    release(production, previous, isLess(0, loop.count));
}

std::unique_ptr<Synchronization>
wave::createMbarrierPipelines(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                              ArrayRef<Production> productions, int waveSize) {
  return std::make_unique<MbarrierPipelines>(b, kernel, productions, waveSize);
}
