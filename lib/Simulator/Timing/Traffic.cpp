//===- Traffic.cpp - What the grid asks of L2 and memory ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Traffic.h"
#include "Timing/LruCache.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/MathExtras.h"

using namespace ck::sim;

/// The effort to spend on the first round of workgroups, beyond which they are
/// cut short, and the effort after which no further round starts.
constexpr uint64_t kRoundEffort = 3'000'000;
constexpr uint64_t kEnoughEffort = 600'000;
constexpr unsigned kMaxRounds = 8;
/// About so many lines are looked up. The rest, chosen by a hash of the
/// address, are left out, and the cache shrinks in proportion.
constexpr uint64_t kLookupsPerRound = 100'000;
constexpr unsigned kMaxThinning = 32;

/// Returns the address of the allocation that holds `line`, or 0 for scratch.
static uint64_t findOwner(const AddressSpace &memory, uint64_t line,
                          unsigned lineBytes) {
  const Allocation *allocation = memory.find(line * lineBytes);
  if (!allocation)
    allocation = memory.find((line + 1) * lineBytes - 1);
  return allocation ? allocation->address : 0;
}

namespace {
/// Counts of lines, for one allocation.
struct Usage {
  /// Indexed by whether the workgroup had touched the line before.
  struct {
    double reads = 0;
    double misses = 0;
    /// Misses, and hits on a line that is still on its way.
    double late = 0;
  } byRepeat[2];
  double distinctReads = 0;
  double writes = 0;

  double getMisses() const { return byRepeat[0].misses + byRepeat[1].misses; }
};

/// One die's L2.
class SharedCache {
public:
  SharedCache(const Launch &launch, const Parameters &parameters,
              unsigned thinning)
      : memory(launch.memory), lineBytes(parameters.lineBytes),
        thinning(thinning),
        tags(parameters.l2Bytes / parameters.lineBytes / thinning) {}

  /// Runs workgroups side by side, a request of each wave at a time.
  void run(ArrayRef<WorkgroupRecord> round);

  llvm::MapVector<uint64_t, Usage> usages;

private:
  void touch(uint64_t line, AccessKind kind, bool isRepeat);

  /// A line counts as on its way for so many requests of a wave.
  static constexpr uint32_t kStepsInFlight = 8;

  const AddressSpace &memory;
  unsigned lineBytes;
  unsigned thinning;
  LruCache tags;
  uint32_t step = 0;
  llvm::DenseSet<uint64_t> everRead;
  /// Lines that are in the cache because they were written last.
  llvm::DenseSet<uint64_t> dirty;
};
} // namespace

void SharedCache::touch(uint64_t line, AccessKind kind, bool isRepeat) {
  Usage &usage = usages[findOwner(memory, line, lineBytes)];
  auto [isHit, filled] = tags.access(line, step);
  if (kind != AccessKind::Store) {
    auto &counts = usage.byRepeat[isRepeat];
    counts.reads += thinning;
    if (!isHit)
      counts.misses += thinning;
    if (step - filled < kStepsInFlight && !(isHit && isRepeat))
      counts.late += thinning;
    if (!isHit && everRead.insert(line).second)
      usage.distinctReads += thinning;
  }
  if (!isHit)
    dirty.erase(line);
  if (kind != AccessKind::Load && dirty.insert(line).second)
    usage.writes += thinning;
}

void SharedCache::run(ArrayRef<WorkgroupRecord> round) {
  std::vector<llvm::DenseSet<uint64_t>> touched(round.size());
  bool isActive = true;
  for (size_t index = 0; std::exchange(isActive, false); ++index, ++step) {
    for (auto [record, lines] : llvm::zip(round, touched)) {
      for (const WaveRecord &wave : record.waves) {
        if (index >= wave.requests.size())
          continue;
        isActive = true;
        const Request &request = wave.requests[index];
        for (uint64_t line :
             ArrayRef(wave.lines).slice(request.firstLine, request.numLines))
          if (!(scramble(line) & (thinning - 1)))
            touch(line, request.kind, !lines.insert(line).second);
      }
    }
  }
  step += kStepsInFlight;
}

namespace {
/// What was seen of one die, and how it scales to the grid.
struct Sample {
  llvm::MapVector<uint64_t, Usage> usages;
  /// The first workgroup of each die, all together and summed one by one.
  llvm::MapVector<uint64_t, Usage> together, apart;
  double scale = 0;
};
} // namespace

static unsigned chooseThinning(const WorkgroupRecord &record, uint64_t count) {
  uint64_t lines = 0;
  for (const WaveRecord &wave : record.waves)
    lines += wave.lines.size() * count;
  return std::clamp<uint64_t>(std::bit_floor(lines / kLookupsPerRound), 1,
                              kMaxThinning);
}

static Sample takeSample(const Launch &launch, const Parameters &parameters,
                         ArrayRef<Cost> costs, const Placement &placement,
                         LaunchResult &result) {
  unsigned dies = parameters.dies;
  uint64_t onDie = llvm::divideCeil(placement.workgroups, dies);
  uint64_t perRound = std::min<uint64_t>(
      onDie, parameters.units / dies * parameters.getOccupancy(launch).first);
  Recorder recorder(launch, parameters, Detail::GlobalAddresses, result);
  auto record = [&](uint64_t position) {
    return recorder.record(position, kRoundEffort / perRound);
  };
  WorkgroupRecord start = record(0);
  unsigned thinning = chooseThinning(start, perRound);

  Sample sample;
  SharedCache cache(launch, parameters, thinning);
  double weight = 0;
  uint64_t effort = 0, done = 0;
  while (done < std::min(onDie, perRound * kMaxRounds) &&
         effort < kEnoughEffort) {
    std::vector<WorkgroupRecord> round;
    for (; round.size() < perRound && done < onDie; ++done)
      effort += round.emplace_back(record(done * dies)).effort;
    weight += getWeight(round, costs);
    cache.run(round);
  }
  sample.usages = std::move(cache.usages);
  sample.scale = weight ? placement.weight / weight : 0;

  // Results are written last, so a workgroup that is cut short shows none.
  if (start.isCut) {
    WorkgroupRecord whole = recorder.record(0);
    SharedCache alone(launch, parameters, thinning);
    alone.run(whole);
    for (const auto &[owner, usage] : alone.usages)
      sample.usages[owner].writes =
          usage.writes * weight / getWeight(whole, costs);
  }

  SharedCache together(launch, parameters, thinning);
  for (unsigned die = 0; die < std::min<uint64_t>(dies, placement.workgroups);
       ++die) {
    WorkgroupRecord first = record(die);
    SharedCache alone(launch, parameters, thinning);
    alone.run(first);
    together.run(first);
    for (const auto &[owner, usage] : alone.usages)
      sample.apart[owner].distinctReads += usage.distinctReads;
  }
  sample.together = std::move(together.usages);
  return sample;
}

Traffic::Traffic(const Launch &launch, const Parameters &parameters,
                 ArrayRef<Cost> costs, const Placement &placement,
                 const llvm::DenseSet<uint64_t> &cached, LaunchResult &result)
    : memory(launch.memory), lineBytes(parameters.lineBytes) {
  Sample sample = takeSample(launch, parameters, costs, placement, result);
  double toBytes = sample.scale * lineBytes;

  // A line comes from memory once for all dies, and for all the rounds of a
  // sample. After that, it may still be in the last-level cache.
  struct Demand {
    double once, atAll;
  };
  SmallVector<Demand> demands;
  double reusedBytes = 0,
         capacity = double(parameters.lastLevelMiB) * (1 << 20);
  for (const auto &[owner, usage] : sample.usages) {
    double apart = sample.apart.lookup(owner).distinctReads;
    double unshared =
        apart ? sample.together.lookup(owner).distinctReads / apart : 1;
    double size = owner ? memory.find(owner)->size : INFINITY;
    double once =
        std::min(size, usage.distinctReads *
                           std::max<double>(lineBytes, toBytes * unshared));
    double atAll = std::max(once, usage.distinctReads * toBytes * unshared);
    demands.push_back({once, atAll});
    if (atAll > 1.5 * once || cached.contains(owner))
      reusedBytes += once;
  }
  double evicted = reusedBytes > capacity ? 1 - capacity / reusedBytes : 0;

  for (auto [entry, demand] : llvm::zip(sample.usages, demands)) {
    const auto &[owner, usage] = entry;
    double beyond = usage.getMisses() * toBytes;
    double certain = cached.contains(owner) ? 0 : demand.once;
    double fromMemory =
        capacity
            ? std::min(beyond, certain + (demand.atAll - certain) * evicted)
            : beyond;
    beyondL2Reads += beyond;
    memoryReads += fromMemory;
    writes += usage.writes * toBytes;
    if (usage.writes)
      written.insert(owner);

    double share = beyond ? fromMemory / beyond : 0;
    // The dies run side by side, so each waits for memory the first time that
    // it reads a line, although only one of them fetches it.
    double size = owner ? memory.find(owner)->size : INFINITY;
    double first =
        std::min(usage.distinctReads * toBytes, size * parameters.dies);
    double waiting = beyond && !cached.contains(owner)
                         ? std::max(share, first / beyond)
                         : share;
    double delay = std::lerp<double>(parameters.lastLevelLatency,
                                     parameters.memoryLatency, waiting) -
                   parameters.l2Latency;
    for (auto [fate, counts] : llvm::zip(fates[owner], usage.byRepeat))
      if (counts.reads)
        fate = {counts.misses / counts.reads,
                counts.misses / counts.reads * share,
                counts.late / counts.reads * delay};
  }
}

Fate Traffic::getFate(uint64_t line, bool isRepeat) const {
  auto entry = fates.find(findOwner(memory, line, lineBytes));
  return entry == fates.end() ? Fate() : entry->second[isRepeat];
}
