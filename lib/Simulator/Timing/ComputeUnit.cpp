//===- ComputeUnit.cpp - Replaying workgroups clock by clock --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/ComputeUnit.h"
#include "Timing/MemoryPath.h"

#include "llvm/Support/MathExtras.h"

#include <list>
#include <numeric>

using namespace ck::sim;

constexpr Cycles kNever = INT64_MAX / 2;

namespace {
/// The times at which the latest operations of a stream finish.
template <unsigned Size>
class History {
public:
  void push(Cycles time) { times[count++ % Size] = time; }
  /// Returns the time of the one that has `later` others after it, or 0.
  Cycles get(unsigned later = 0) const {
    return later < Size ? times[(count - 1 - later) % Size] : 0;
  }
  /// Adds one that cannot finish before the previous one.
  void pushInOrder(Cycles time) { push(std::max(time, get())); }

private:
  std::array<Cycles, Size> times = {};
  unsigned count = 0;
};

struct Group;

struct TimedWave {
  const WaveRecord *record = nullptr;
  Group *group = nullptr;
  unsigned simd = 0;
  uint8_t priority = 0;
  uint64_t age = 0;

  /// The next instruction, unless all have run.
  unsigned index = 0;
  bool isDone = false;
  size_t stretch = 0;
  size_t request = 0;
  /// It cannot issue before this time, for this reason.
  Cycles ready = 0;
  Activity stall = Activity::OtherIssue;
  /// What `ready` would be but for the barrier at which it waits.
  Cycles earliest = 0;

  History<Cost::kWindow + 1> issued;
  std::array<History<64>, kNumQueues> queues;
  /// The barriers that it has signalled.
  uint64_t barriers = 0;
  /// An index into its record's phases, and the phase for which it waits.
  size_t namedBarriers = 0;
  Barriers::Phase awaited = 0;

  Phase phase = Prologue;
  /// The end of its previous instruction, and what that was.
  Cycles busyUntil = 0;
  Activity previous = Activity::OtherIssue;
  /// Its SIMD's `idleShare` at that issue, and the part that the issue takes.
  double idleMark = 0;
  double issueShare = 0;
  Trace::Track track = 0;
};

struct Group {
  std::vector<TimedWave> waves;
  unsigned place = 0;
  unsigned running = 0;
  /// The barriers that all waves have signalled, and when the last one opens.
  uint64_t barriers = 0;
  Cycles opens = 0;
  /// For each phase of a named barrier: the signals to come, and when it opens.
  llvm::DenseMap<Barriers::Phase, std::pair<unsigned, Cycles>> phases;
  llvm::DenseSet<uint64_t> touched;
};

struct Simd {
  /// Brings `idleShare` up to `time`.
  void advanceTo(Cycles time, double &noWave) {
    Cycles idle = std::max<Cycles>(time - std::max(accounted, matrixFree), 0);
    (waves.empty() ? noWave : idleShare) += idle * share;
    accounted = std::max(accounted, time);
  }
  void sortWaves() {
    llvm::sort(waves, [](const TimedWave *a, const TimedWave *b) {
      return std::pair(b->priority, a->age) < std::pair(a->priority, b->age);
    });
    share = 1.0 / std::max<size_t>(waves.size(), 1);
  }

  /// In order of precedence.
  SmallVector<TimedWave *, 16> waves;
  /// Its next chance at which something may issue.
  Cycles next = kNever;
  std::array<Cycles, kNumPorts + 1> portFree = {};
  Cycles matrixFree = 0;

  /// The clocks so far with an idle matrix unit, each divided by the number of
  /// waves at the time.
  double idleShare = 0;
  double share = 1;
  Cycles accounted = 0;
  Trace::Track matrixTrack = 0;
};

/// Two SIMDs share a port to the LDS.
struct LdsClient {
  Server send, receive;
  History<16> queue;
};

/// The memories of one CU.
struct Cu {
  MemoryPath path;
  History<16> queue;
  Trace::Track pathTrack = 0;
};

struct BankSet {
  Server server;
  /// The cycles that asynchronous copies still need. They take those that are
  /// idle, and every other one besides.
  double backlog = 0;
  Trace::Track track = 0;
};

class ComputeUnit {
public:
  ComputeUnit(const UnitSetup &setup, ArrayRef<WorkgroupRecord> records);
  UnitTiming run();

private:
  void dispatch(unsigned place, Cycles time);
  void visit(Simd &simd);
  /// Delays the wave until the shared hardware can take its next instruction.
  void findRoom(TimedWave &wave, const Simd &simd);
  void issue(TimedWave &wave, Simd &simd, Cycles time);
  void account(TimedWave &wave, Simd &simd, Cycles time);
  Cycles startAccess(TimedWave &wave, Cycles time);
  BankSet &getBanks(const TimedWave &wave) {
    return bankSets[wave.simd * bankSets.size() / kSimdsPerUnit];
  }
  Cycles useBanks(BankSet &banks, Cycles time, unsigned cycles, StringRef name);
  void prepareNext(TimedWave &wave);
  void openBarrier(Group &group, Cycles time);
  void passBarrier(TimedWave &wave, const Instruction &instruction,
                   Cycles time);
  void passNamedBarrier(TimedWave &wave, bool signals, Cycles time);
  void resume(Group &group, Barriers::Phase phase, Cycles time);
  void retire(TimedWave &wave, Cycles time);
  void wake(Simd &simd, Cycles time) const {
    Cycles mask = parameters.issueInterval - 1;
    simd.next = std::min(simd.next, (time + mask) & ~mask);
  }
  Cu &getCu(const TimedWave &wave) {
    return cus[wave.simd * cus.size() / kSimdsPerUnit];
  }
  UnitTiming summarize();

  const UnitSetup &setup;
  const Parameters &parameters;
  ArrayRef<Instruction> instructions;
  ArrayRef<Cost> costs;
  Trace *trace;
  ArrayRef<WorkgroupRecord> pending;

  std::list<Group> groups;
  std::array<Simd, kSimdsPerUnit> simds;
  /// Of SIMDs whose chances coincide, the one goes first that has not sent a
  /// request to memory for longest.
  std::array<unsigned, kSimdsPerUnit> turns = {0, 1, 2, 3};
  std::array<LdsClient, kSimdsPerUnit / 2> ldsClients;
  std::vector<Cu> cus;
  std::vector<BankSet> bankSets;
  /// When each scalar load's line reaches the scalar cache.
  llvm::DenseMap<unsigned, Cycles> scalarFills;
  /// By place and wave.
  std::vector<std::vector<Trace::Track>> waveTracks;
  uint64_t wavesStarted = 0;
  double vectorPortCycles = 0;
  UnitTiming timing;
};
} // namespace

static void delay(TimedWave &wave, Cycles until, Activity reason) {
  if (until <= wave.ready)
    return;
  wave.ready = until;
  wave.stall = reason;
}

static Activity getWaitFor(Queue queue) {
  if (queue == ScalarQueue)
    return Activity::ScalarWait;
  return queue == LdsQueue || queue == FlatLdsQueue ? Activity::LdsWait
                                                    : Activity::MemoryWait;
}

//===----------------------------------------------------------------------===//
// Workgroups
//===----------------------------------------------------------------------===//

ComputeUnit::ComputeUnit(const UnitSetup &setup,
                         ArrayRef<WorkgroupRecord> records)
    : setup(setup), parameters(setup.parameters),
      instructions(setup.launch.kernel.program->instructions),
      costs(setup.costs), trace(setup.trace), pending(records) {
  for (unsigned index = 0; index < parameters.cusPerUnit; ++index) {
    cus.push_back({.path = {parameters, setup.traffic, setup.activeUnits,
                            setup.launch.kernel.waveSize},
                   .queue = {}});
    if (trace)
      cus.back().pathTrack = trace->addTrack("CU " + Twine(index) + " L1");
  }
  bankSets.resize(parameters.ldsBankSets);
  for (auto [index, banks] : llvm::enumerate(bankSets))
    if (trace)
      banks.track = trace->addTrack("CU " + Twine(index) + " LDS");
  for (auto [index, simd] : llvm::enumerate(simds))
    if (trace)
      simd.matrixTrack = trace->addTrack("SIMD " + Twine(index) + " matrix");
  waveTracks.resize(parameters.getOccupancy(setup.launch).first);
  for (unsigned place = 0; place < waveTracks.size(); ++place)
    dispatch(place, 0);
}

void ComputeUnit::dispatch(unsigned place, Cycles time) {
  if (pending.empty())
    return;
  const WorkgroupRecord &record = pending.consume_front();
  Group &group = groups.emplace_back();
  group.place = place;
  group.running = record.waves.size();
  group.waves.resize(group.running);
  for (auto [index, wave] : llvm::enumerate(group.waves)) {
    wave.record = &record.waves[index];
    wave.group = &group;
    wave.age = wavesStarted++;
    wave.simd = wave.age % kSimdsPerUnit;
    for (unsigned other = 0; other < kSimdsPerUnit; ++other)
      if (simds[other].waves.size() < simds[wave.simd].waves.size())
        wave.simd = other;
    Simd &simd = simds[wave.simd];
    simd.advanceTo(time, timing.activities[unsigned(Activity::NoWave)]);
    simd.waves.push_back(&wave);
    simd.sortWaves();

    for (Barriers::Phase phase : wave.record->signalledPhases)
      ++group.phases[phase].first;
    wave.index = wave.record->stretches.front().begin;
    wave.busyUntil = time;
    wave.idleMark = simd.idleShare;
    delay(wave, time + parameters.dispatchLatency, Activity::NoWave);
    wake(simd, wave.ready);
    if (!trace)
      continue;
    if (waveTracks[place].size() == index)
      waveTracks[place].push_back(trace->addTrack("workgroup " + Twine(place) +
                                                  " wave " + Twine(index)));
    wave.track = waveTracks[place][index];
  }
}

/// Opens the group's next barrier, if every wave has signalled it or ended.
void ComputeUnit::openBarrier(Group &group, Cycles time) {
  if (llvm::any_of(group.waves, [&](const TimedWave &wave) {
        return !wave.isDone && wave.barriers == group.barriers;
      }))
    return;
  ++group.barriers;
  group.opens = time + parameters.barrierLatency;
  resume(group, 0, group.opens);
}

/// Wakes the waves that wait for `phase`, or with 0 for the group's barrier.
void ComputeUnit::resume(Group &group, Barriers::Phase phase, Cycles time) {
  for (TimedWave &wave : group.waves) {
    if (wave.ready != kNever || wave.awaited != phase)
      continue;
    wave.awaited = 0;
    wave.ready = std::max(wave.earliest, time);
    wake(simds[wave.simd], wave.ready);
  }
}

void ComputeUnit::passNamedBarrier(TimedWave &wave, bool signals, Cycles time) {
  Barriers::Phase phase = wave.record->phases[wave.namedBarriers++];
  if (!phase)
    return;
  auto &[missing, opens] = wave.group->phases[phase];
  if (signals) {
    opens = time + parameters.barrierLatency;
    if (!--missing)
      resume(*wave.group, phase, opens);
    return;
  }
  wave.earliest = wave.ready;
  wave.awaited = missing ? phase : 0;
  delay(wave, missing ? kNever : opens, Activity::Barrier);
}

void ComputeUnit::passBarrier(TimedWave &wave, const Instruction &instruction,
                              Cycles time) {
  bool signals = instruction.signalsBarrier, waits = instruction.awaitsBarrier;
  Group &group = *wave.group;
  if (instruction.barrier == BarrierKind::Workgroup) {
    wave.barriers += signals;
    if (signals)
      openBarrier(group, time);
    wave.earliest = wave.ready;
    if (waits)
      delay(wave, group.barriers < wave.barriers ? kNever : group.opens,
            Activity::Barrier);
  } else if (instruction.barrier == BarrierKind::Named && (signals || waits)) {
    passNamedBarrier(wave, signals, time);
  } else if (waits) {
    // The other workgroups of a cluster are taken to keep pace with this one.
    delay(wave, time + parameters.barrierLatency, Activity::Barrier);
  }
}

void ComputeUnit::retire(TimedWave &wave, Cycles time) {
  Simd &simd = simds[wave.simd];
  llvm::erase(simd.waves, &wave);
  simd.sortWaves();
  timing.cycles = std::max(timing.cycles, time);
  Group *group = wave.group;
  if (--group->running)
    return;
  unsigned place = group->place;
  groups.remove_if([&](const Group &other) { return &other == group; });
  dispatch(place, time);
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

Cycles ComputeUnit::useBanks(BankSet &banks, Cycles time, unsigned cycles,
                             StringRef name) {
  banks.backlog -= std::clamp(time - banks.server.free, 0.0, banks.backlog);
  double lent = std::min<double>(banks.backlog, cycles);
  banks.backlog -= lent;
  banks.server.free = std::max<double>(banks.server.free, time) + lent;
  Cycles end = banks.server.serve(time, cycles);
  if (trace)
    trace->addSpan(banks.track, name, end - cycles, end);
  return end;
}

/// Sends a memory instruction on its way, and returns when it is done.
Cycles ComputeUnit::startAccess(TimedWave &wave, Cycles time) {
  const Instruction &instruction = instructions[wave.index];
  StringRef name = trace ? instruction.getMnemonic() : "";
  unsigned waveSize = setup.launch.kernel.waveSize;
  Cu &cu = getCu(wave);
  // An exchange between lanes sends a dword, and gets one back.
  Request request = {
      .bankCycles = waveSize / 32, .width = 4, .kind = AccessKind::Atomic};
  if (instruction.locate)
    request = wave.record->requests[wave.request++];

  switch (instruction.kind) {
  case InstructionClass::Lds: {
    LdsClient &client = ldsClients[wave.simd / 2];
    double perByte = double(waveSize) / parameters.ldsPortBytes;
    unsigned bytes = llvm::alignTo(request.width, 4);
    unsigned sent = 4 + (request.kind == AccessKind::Load ? 0 : bytes);
    Cycles end = std::max<Cycles>(
        client.send.serve(time, sent * perByte),
        useBanks(getBanks(wave), time, request.bankCycles, name));
    if (!instruction.writes.empty())
      end = std::max<Cycles>(end, client.receive.serve(time, bytes * perByte));
    client.queue.pushInOrder(end);
    return end + parameters.ldsLatency;
  }
  case InstructionClass::VectorMemory: {
    auto [start, end, done] = cu.path.send(
        time, instruction.queue, request,
        ArrayRef(wave.record->lines).slice(request.firstLine, request.numLines),
        wave.group->touched);
    cu.queue.push(end);
    if (trace)
      trace->addSpan(cu.pathTrack, name, start, end);
    if (!request.bankCycles)
      return done;
    BankSet &banks = getBanks(wave);
    if (!isAsynchronous(instruction.queue))
      return std::max(done, useBanks(banks, time, request.bankCycles, name)) +
             parameters.ldsLatency;
    Cycles free = useBanks(banks, time, 0, name);
    banks.backlog += request.bankCycles;
    banks.server.busy += request.bankCycles;
    return std::max<Cycles>(done, free + banks.backlog) + parameters.ldsLatency;
  }
  case InstructionClass::ScalarMemory: {
    if (instruction.isCoherent)
      return time + parameters.lastLevelLatency;
    Cycles filled =
        scalarFills.try_emplace(wave.index, time + parameters.l2Latency)
            .first->second;
    return std::max(filled, time + parameters.scalarLoadLatency);
  }
  default:
    return time;
  }
}

/// Shares out the time since the wave last tried to issue.
void ComputeUnit::account(TimedWave &wave, Simd &simd, Cycles time) {
  simd.advanceTo(time, timing.activities[unsigned(Activity::NoWave)]);
  double idle = simd.idleShare - std::exchange(wave.idleMark, simd.idleShare);
  double issuing = std::min(idle, std::exchange(wave.issueShare, 0));
  timing.activities[unsigned(wave.previous)] += issuing;
  // A wave that waits for the matrix unit can lose the port once that is free.
  Activity cause =
      wave.stall == Activity::Matrix ? Activity::OtherIssue : wave.stall;
  timing.activities[unsigned(cause)] += idle - issuing;
  timing.phases[wave.phase] += time - wave.busyUntil;
  if (trace)
    trace->addSpan(wave.track, kActivityNames[unsigned(wave.stall)],
                   wave.busyUntil, time);
  wave.busyUntil = time;
}

/// Moves to the next instruction, and finds when the wave could issue it.
void ComputeUnit::prepareNext(TimedWave &wave) {
  ArrayRef<Stretch> stretches = wave.record->stretches;
  if (++wave.index == stretches[wave.stretch].end) {
    wave.isDone = ++wave.stretch == stretches.size();
    if (wave.isDone) {
      --wave.index;
      for (auto [queue, history] : llvm::enumerate(wave.queues))
        delay(wave, history.get(), getWaitFor(Queue(queue)));
      return;
    }
    wave.index = stretches[wave.stretch].begin;
    delay(wave, wave.issued.get() + parameters.takenBranch,
          Activity::OtherIssue);
  }
  if (setup.mainLoop[wave.index])
    wave.phase = MainLoop;
  else if (wave.phase == MainLoop)
    wave.phase = Epilogue;

  const Cost &cost = costs[wave.index];
  for (auto [distance, latency] : cost.dependencies)
    if (distance)
      delay(wave, wave.issued.get(distance - 1) + latency,
            Activity::Dependency);
  if (cost.kind == InstructionClass::Wait)
    for (auto [queue, count] : instructions[wave.index].waits)
      if (isOrdered(queue) || !count)
        delay(wave, wave.queues[queue].get(count), getWaitFor(queue));
  // A counter has six bits, and the wave stalls rather than overflow it.
  if (cost.port == MemoryPort) {
    Queue queue = instructions[wave.index].queue;
    delay(wave, wave.queues[queue].get(62), getWaitFor(queue));
  }
}

void ComputeUnit::issue(TimedWave &wave, Simd &simd, Cycles time) {
  const Cost &cost = costs[wave.index];
  wave.issued.push(time);
  wave.ready = wave.busyUntil = time + cost.waveCycles;
  wave.stall = Activity::OtherIssue;
  wave.previous = cost.kind == InstructionClass::Vector ? Activity::VectorAlu
                                                        : Activity::OtherIssue;
  timing.phases[wave.phase] += cost.waveCycles;
  if (cost.port != NoPort)
    simd.portFree[cost.port] = time + cost.portCycles;
  if (cost.port == VectorPort)
    vectorPortCycles += cost.portCycles;
  if (cost.matrixCycles) {
    simd.matrixFree = time + cost.matrixCycles;
    timing.activities[unsigned(Activity::Matrix)] += cost.matrixCycles;
  }
  wave.issueShare =
      simd.share *
      std::max<Cycles>(wave.ready - std::max(time, simd.matrixFree), 0);
  if (trace) {
    StringRef name = instructions[wave.index].getMnemonic();
    trace->addSpan(wave.track, name, time, wave.ready);
    trace->addSpan(simd.matrixTrack, name, time, time + cost.matrixCycles);
  }

  if (cost.queue != NoQueue) {
    auto *turn = llvm::find(turns, wave.simd);
    std::rotate(turn, turn + 1, turns.end());
    Cycles done = startAccess(wave, time);
    wave.queues[cost.queue].pushInOrder(done);
    Queue second = instructions[wave.index].ldsQueue;
    if (second != NoQueue && second != cost.queue)
      wave.queues[second].pushInOrder(done);
  }
  wave.priority = cost.priority.value_or(wave.priority);
  const Instruction &instruction = instructions[wave.index];
  prepareNext(wave);
  if (cost.kind == InstructionClass::Barrier)
    passBarrier(wave, instruction, time);
  if (wave.isDone)
    openBarrier(*wave.group, time);
}

void ComputeUnit::findRoom(TimedWave &wave, const Simd &simd) {
  if (wave.isDone)
    return;
  const Cost &cost = costs[wave.index];
  delay(wave, simd.portFree[cost.port],
        cost.port == VectorPort ? Activity::VectorAlu : Activity::OtherIssue);
  if (cost.matrixCycles)
    delay(wave, simd.matrixFree, Activity::Matrix);
  else if (cost.awaitsMatrixUnit && simd.matrixFree)
    delay(wave, simd.matrixFree + *parameters.packedDelay, Activity::VectorAlu);
  else if (cost.port == LdsPort)
    delay(wave,
          ldsClients[wave.simd / 2].queue.get(parameters.ldsQueueDepth - 1),
          Activity::LdsQueueFull);
  else if (cost.port == MemoryPort)
    delay(wave, getCu(wave).queue.get(parameters.memoryQueueDepth - 1),
          Activity::MemoryQueueFull);
}

/// Gives the SIMD one chance to issue.
void ComputeUnit::visit(Simd &simd) {
  Cycles time = std::exchange(simd.next, kNever);
  Cycles next = kNever;
  bool isReordered = false;
  SmallVector<TimedWave *, 4> ended;
  for (TimedWave *wave : simd.waves) {
    if (wave->ready <= time) {
      account(*wave, simd, time);
      findRoom(*wave, simd);
    }
    if (wave->ready <= time) {
      if (wave->isDone) {
        ended.push_back(wave);
        continue;
      }
      isReordered |= costs[wave->index].priority.has_value();
      issue(*wave, simd, time);
      if (wave->ready != kNever && costs[wave->index].matrixCycles)
        delay(*wave, simd.matrixFree, Activity::Matrix);
    }
    next = std::min(next, wave->ready);
  }
  if (isReordered)
    simd.sortWaves();
  for (TimedWave *wave : ended)
    retire(*wave, time);
  wake(simd, next);
}

UnitTiming ComputeUnit::summarize() {
  double &noWave = timing.activities[unsigned(Activity::NoWave)];
  for (Simd &simd : simds)
    simd.advanceTo(timing.cycles, noWave);
  for (MutableArrayRef<double> parts :
       {MutableArrayRef<double>(timing.activities),
        MutableArrayRef<double>(timing.phases)}) {
    double sum = std::reduce(parts.begin(), parts.end());
    for (double &part : parts)
      part /= sum;
  }

  auto &[vectorPort, banks, ldsPort, l1, l2, fabric, memory] = timing.resources;
  double cycles = timing.cycles, cuCycles = cycles * cus.size();
  vectorPort = vectorPortCycles / cycles / kSimdsPerUnit;
  for (const LdsClient &client : ldsClients)
    ldsPort = std::max(
        {ldsPort, client.send.busy / cycles, client.receive.busy / cycles});
  for (const BankSet &set : bankSets)
    banks += set.server.busy / cycles / bankSets.size();
  for (const Cu &cu : cus) {
    l1 += cu.path.addresser.busy / cuCycles;
    l2 += cu.path.l2.busy / cuCycles;
    fabric += cu.path.fabric.busy / cuCycles;
    memory += cu.path.memory.busy / cuCycles;
  }
  return timing;
}

UnitTiming ComputeUnit::run() {
  while (!groups.empty()) {
    Cycles time = std::ranges::min_element(simds, {}, &Simd::next)->next;
    assert(time < kNever && "the recorded waves passed every barrier");
    for (unsigned index : std::array(turns))
      if (simds[index].next == time)
        visit(simds[index]);
  }
  return summarize();
}

UnitTiming ck::sim::replay(const UnitSetup &setup,
                           ArrayRef<WorkgroupRecord> records) {
  return ComputeUnit(setup, records).run();
}
