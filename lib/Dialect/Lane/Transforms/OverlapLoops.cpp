//===- OverlapLoops.cpp - Keeping matrix units busy -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Lane/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "LoopBody.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

#include <cmath>

namespace mlir::ck::lane {
#define GEN_PASS_DEF_OVERLAPLOOPSPASS
#include "CK/Dialect/Lane/Transforms/Passes.h.inc"
} // namespace mlir::ck::lane

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lane;

//===----------------------------------------------------------------------===//
// Interleaving
//===----------------------------------------------------------------------===//

namespace {
/// Gives each event a time, on the assumption that multiplies follow each other
/// without a gap. Reads and writes of shared memory come as late as its rate
/// allows, which takes the fewest registers. Loads come as early as their
/// registers are free, but spread out, so that no queue fills.
class Timeline {
public:
  Timeline(LoopBody &body, const Target &target, int waves, int cycles)
      : events(body.events), body(body), target(target), waves(waves),
        round(double(cycles) * llvm::divideCeil(waves, Target::kSimdsPerCU)),
        period(round * body.multiplies.size()) {}

  /// Reads may hold up to `registers` at a time.
  void place(bool readsAhead, int registers);

  /// How many multiplies come before an event.
  size_t getSlot(const Event &event) const {
    return std::ceil(event.time / round - 1e-6);
  }

  MutableArrayRef<Event> events;
  LoopBody &body;
  const Target &target;
  int waves;
  /// The cycles of one multiply in all waves, and of an iteration.
  double round, period;
  /// The bytes that are read for the next iteration while this one still needs
  /// the same read's registers.
  int doubledBytes = 0;

private:
  double getCost(const Event &event) const;
  double placeShared(double scale, double lead);
  int countReadRegisters(bool readsAhead) const;
  void placeLoads();
  void placeCopies(double lead);
  /// The runs of consecutive events of `kind`.
  SmallVector<MutableArrayRef<Event>> getRuns(Event::Kind kind);
};
} // namespace

/// The cycles until the access has been served for all waves.
double Timeline::getCost(const Event &event) const {
  const Speeds &speeds = target.speeds;
  int rate = event.kind == Event::Read    ? speeds.sharedReads
             : event.kind == Event::Write ? speeds.sharedWrites
                                          : speeds.cacheReads;
  return double(waves) * target.waveSize * std::max(event.bytes, 4) / rate;
}

/// Works backward from a last barrier that is `lead` before the end, with all
/// durations times `scale`. Returns the time of the earliest read, or NaN if
/// anything else would leave the iteration.
double Timeline::placeShared(double scale, double lead) {
  // Latency is the last thing to be assumed away. Writes leave room for reads
  // that run beside them.
  constexpr double kLatency = 160, kWriteSpacing = 2.2;
  double latency = kLatency * std::min(3 * scale, 1.0);
  bool writesBesideReads =
      llvm::any_of(llvm::zip(events, events.drop_front()), [](auto pair) {
        return std::get<0>(pair).kind == Event::Read &&
               std::get<1>(pair).kind == Event::Write;
      });
  double reads = period - lead, writes = reads;
  for (Event &event : llvm::reverse(events)) {
    double cost = getCost(event) * scale;
    if (event.kind == Event::Barrier) {
      event.time = std::min(reads, writes);
      reads = writes = event.time - latency;
    } else if (event.kind == Event::Wait) {
      event.time = (&event + 1)->time;
    } else if (event.kind == Event::Write) {
      event.time = writes -= writesBesideReads ? kWriteSpacing * cost : cost;
    } else if (event.kind == Event::Read) {
      event.time = reads =
          std::min(reads, event.firstUse * round - latency) - cost;
    }
    if (event.kind != Event::Read && event.time < 0)
      return NAN;
  }
  return reads;
}

SmallVector<MutableArrayRef<Event>> Timeline::getRuns(Event::Kind kind) {
  SmallVector<MutableArrayRef<Event>> runs;
  auto isOfKind = [&](const Event &event) { return event.kind == kind; };
  for (auto rest = events; !(rest = rest.drop_until(isOfKind)).empty();
       rest = rest.drop_front(runs.back().size()))
    runs.push_back(rest.take_while(isOfKind));
  return runs;
}

void Timeline::placeLoads() {
  auto loads = getRuns(Event::Load), writes = getRuns(Event::Write);
  if (loads.empty() || loads.size() != writes.size())
    return;
  // All steps are alike. Which write frees the registers of each load?
  SmallVector<size_t> freedBy(loads[0].size());
  for (auto [number, write] : llvm::enumerate(writes[0]))
    for (Operation *source : body.getSources(write.op))
      for (ArrayRef<Event> run : loads)
        for (auto [i, load] : llvm::zip(freedBy, run))
          i = load.op == source ? number : i;

  double step = period / loads.size();
  double window = std::max(period - 1.2 * target.speeds.memoryLatency, 0.0);
  for (auto [number, run] : llvm::enumerate(loads)) {
    ArrayRef<Event> before = writes[(number ? number : writes.size()) - 1];
    double earliest = -INFINITY;
    for (auto [load, write] : llvm::zip(run, freedBy)) {
      double free = before[std::min(write, before.size() - 1)].time -
                    (number == 0 ? period : 0);
      load.time = std::min(std::max(earliest, free), writes[number][0].time);
      earliest = load.time + std::min(window, step) / run.size();
    }
  }
}

void Timeline::placeCopies(double lead) {
  for (MutableArrayRef<Event> run : getRuns(Event::Copy)) {
    const Event *wait = std::find_if(run.end(), events.end(), [](Event &e) {
      return e.kind == Event::Wait;
    });
    if (wait == events.end())
      return;
    double steps = cast<wave::AsyncWaitOp>(wait->op).getBatches() + 1;
    double window = std::clamp(
        steps * period - 1.2 * target.speeds.memoryLatency, 0.0, period);
    // Tensor DMA fills no queue, and is spread out only so that its writes
    // leave the banks to the reads that follow a barrier.
    if (isa<TensorLoadOp>(run.front().op))
      window *= 0.75;
    for (auto [number, copy] : llvm::enumerate(run))
      copy.time = number * window / run.size() - lead;
  }
}

int Timeline::countReadRegisters(bool readsAhead) const {
  auto reads = llvm::make_filter_range(
      events, [](const Event &event) { return event.kind == Event::Read; });
  int most = 0;
  for (const Event &latest : reads) {
    double now = latest.time >= 0 ? latest.time
                 : readsAhead     ? latest.time + period
                                  : 0;
    int bytes = 0;
    for (const Event &read : reads)
      for (double start : {0.0, period})
        if (start + read.time <= now &&
            now <= start + (read.lastUse + 1) * round &&
            (readsAhead || start == 0))
          bytes += read.bytes;
    most = std::max(most, bytes / 4);
  }
  return most;
}

void Timeline::place(bool readsAhead, int registers) {
  // Reads are served in order, so none should stand before one that is needed
  // sooner.
  if (!target.tuning.ordersSharedLoads)
    for (MutableArrayRef<Event> run : getRuns(Event::Read))
      llvm::sort(run, [](const Event &l, const Event &r) {
        return l.firstUse != r.firstUse ? l.firstUse < r.firstUse
                                        : l.op->isBeforeInBlock(r.op);
      });

  // Where shared memory is too slow to be hidden, or that takes too many
  // registers, pretend that it is faster.
  double lead = 0;
  for (double scale = 1;; scale = scale > 0.05 ? 0.85 * scale : 0) {
    lead = 0;
    double first = placeShared(scale, lead);
    for (int tries = 0; readsAhead && tries < 4 && -first > lead; ++tries)
      first = placeShared(scale, lead = -first);
    bool closes = readsAhead ? -first <= lead : !std::isnan(first);
    if (scale == 0 || (closes && countReadRegisters(readsAhead) <= registers))
      break;
    for (Event &event : events)
      event.time = 0;
  }
  placeLoads();
  placeCopies(lead);

  double lastBarrier = events.back().time;
  for (Event &event : events) {
    if (event.time >= 0)
      continue;
    if (event.kind == Event::Read && !readsAhead) {
      event.time = 0;
      continue;
    }
    body.rotate(event);
    event.time = std::max(event.time + period,
                          event.kind == Event::Load ? 0 : lastBarrier);
    if (event.kind == Event::Read && getSlot(event) <= size_t(event.lastUse))
      doubledBytes += event.bytes;
    // Among events of one time, it now comes last.
    event.position = INT_MAX;
  }
}

static void interleave(LoopBody &body, const Target &target, int waves,
                       bool readsAhead, int registers) {
  MmaOp sample = body.multiplies.front();
  auto instructions = getInstructions(target, sample.getContext());
  const Instruction *instruction =
      findInstruction(instructions, sample.getInstruction(), sample.getAType(),
                      sample.getBType());
  Timeline timeline(body, target, waves, instruction ? instruction->cycles : 1);
  timeline.place(readsAhead, registers);

  SmallVector<Event *, 0> order(llvm::make_pointer_range(body.events));
  llvm::sort(order, [&](Event *l, Event *r) {
    // Times that differ only by rounding keep the order of the program.
    auto getKey = [](Event *event) {
      return std::tuple(std::lround(event->time * 64),
                        event->position == INT_MAX, event);
    };
    return getKey(l) < getKey(r);
  });
  auto schedBarrier = [&] {
    OpBuilder b = body.atEnd();
    wave::SchedBarrierOp::create(b, body.loop.getLoc());
  };
  // Counters and bases would come in one burst, which no multiply hides. They
  // go between the first multiplies instead.
  SmallVector<Operation *, 0> allScalarCode = body.getScalarCode();
  ArrayRef<Operation *> scalarCode = allScalarCode;
  size_t perMultiply =
      llvm::divideCeil(2 * scalarCode.size(), body.multiplies.size());
  // A partial sum is used when it is ready, some multiplies after its last.
  constexpr size_t kLag = 3;
  auto allUses = body.getUsesOfSums();
  ArrayRef<std::pair<size_t, Operation *>> uses = allUses;
  size_t done = 0;
  auto multiplyUpTo = [&](size_t slot) {
    if (done >= slot)
      return;
    schedBarrier();
    for (; done < slot; ++done) {
      body.append(body.multiplies[done]);
      if (!uses.empty() && uses.front().first + kLag <= done) {
        schedBarrier();
        body.append(uses.consume_front().second);
        schedBarrier();
      }
      scalarCode = scalarCode.drop_while(
          [&](Operation *op) { return body.isAppended(op); });
      if (scalarCode.empty() || done + 1 == slot)
        continue;
      for (Operation *op : scalarCode.take_front(perMultiply))
        body.append(op);
      schedBarrier();
    }
    schedBarrier();
  };
  for (Event *event : order) {
    multiplyUpTo(std::min(timeline.getSlot(*event), body.multiplies.size()));
    body.append(event->op);
  }
  multiplyUpTo(body.multiplies.size());
  body.finish();
  // Two copies of the body take turns with two sets of registers, where one
  // would move a word or more for each multiply.
  if (size_t(timeline.doubledBytes) >= 4 * body.multiplies.size())
    (void)loopUnrollByFactor(body.loop, 2);
}

//===----------------------------------------------------------------------===//
// Ping-pong
//===----------------------------------------------------------------------===//

/// Alternates phases of accesses and of multiplies, with a barrier after each,
/// and lets half of the waves lag by one. Two barriers stand wherever the loop
/// had one, so what it ordered stays ordered.
static void alternate(LoopBody &body, const Target &target, int waves) {
  SmallVector<ArrayRef<Event>> phases;
  for (ArrayRef<Event> rest = body.events; !rest.empty();) {
    size_t size = 1;
    while (rest[size - 1].kind != Event::Barrier &&
           (rest[size].kind != Event::Read ||
            rest[size].position == rest.front().position))
      ++size;
    phases.push_back(rest.take_front(size));
    rest = rest.drop_front(size);
  }
  auto getFirstUse = [](ArrayRef<Event> phase) {
    return std::ranges::min(phase, {}, &Event::firstUse).firstUse;
  };

  ImplicitLocOpBuilder b(body.loop.getLoc(), body.atEnd());
  int done = 0, count = body.multiplies.size();
  for (auto [number, phase] : llvm::enumerate(phases)) {
    for (const Event &event : phase)
      body.append(event.op);
    if (phase.back().kind != Event::Barrier)
      wave::BarrierOp::create(b);
    // What has been read is multiplied before the next phase that reads.
    size_t next = number + 1;
    while (next < phases.size() && getFirstUse(phases[next]) == INT_MAX)
      ++next;
    int ready = next < phases.size() ? getFirstUse(phases[next]) : count;
    wave::SetPriorityOp::create(b, 1);
    for (int end = done + (ready - done) / (next - number); done < end; ++done)
      body.append(body.multiplies[done]);
    wave::SetPriorityOp::create(b, 0);
    wave::BarrierOp::create(b);
  }
  body.finish();

  b.setInsertionPoint(body.loop);
  Int id(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  Int firstThread(b, ReadFirstLaneOp::create(b, id.get(b, b.getI32Type())));
  Int leads = isLess(firstThread, waves / 2 * target.waveSize);
  auto waitIf = [&](Int condition) {
    auto branch =
        scf::IfOp::create(b, condition.getBool(b), /*withElseRegion=*/false);
    OpBuilder inside = branch.getThenBodyBuilder();
    wave::BarrierOp::create(inside, b.getLoc());
  };
  waitIf(!leads);
  b.setInsertionPointAfter(body.loop);
  waitIf(leads);
}

namespace {
struct OverlapLoops : lane::impl::OverlapLoopsPassBase<OverlapLoops> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      auto overlap = dyn_cast_if_present<wave::OverlapAttr>(
          loop->removeAttr(wave::WaveDialect::kOverlapAttrName));
      if (!overlap || !loop->getParentOfType<plan::KernelOp>())
        continue;
      std::optional<LoopBody> body = LoopBody::get(loop);
      if (!body)
        continue;
      if (overlap.getKind() == OverlapKind::PingPong)
        alternate(*body, *id->target, overlap.getWaves());
      else
        interleave(*body, *id->target, overlap.getWaves(),
                   overlap.getReadAhead(), overlap.getRegisters());
    }
  }
};
} // namespace
