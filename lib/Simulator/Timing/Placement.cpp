//===- Placement.cpp - Dealing workgroups to units ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Placement.h"

#include "llvm/Support/MathExtras.h"

#include <queue>

using namespace ck::sim;

/// The effort to spend on finding the lengths of workgroups, and that if they
/// change too often to be sought.
constexpr uint64_t kProbeEffort = 200'000, kUnevenEffort = 30'000'000;
constexpr uint64_t kMinProbesPerDie = 6;
/// Beyond so many workgroups, the last round no longer shows.
constexpr uint64_t kMaxJobs = 1 << 17;
/// The weight of the workgroups to replay, beyond which fewer rounds must do.
constexpr double kReplayWeight = 4e6;
constexpr unsigned kMaxReplayedRounds = 3;

namespace {
struct Length {
  double weight = 0;
  double matrixCycles = 0;
};

/// Measures records in a time that does not grow with their stretches.
class Ruler {
public:
  explicit Ruler(ArrayRef<Cost> costs) : before(1) {
    for (const Cost &cost : costs)
      before.push_back(
          {before.back().weight + std::max(cost.waveCycles, cost.matrixCycles),
           before.back().matrixCycles + cost.matrixCycles});
  }

  Length measure(const WorkgroupRecord &record) const {
    Length length;
    for (const WaveRecord &wave : record.waves) {
      for (auto [begin, end] : wave.stretches) {
        length.weight += before[end].weight - before[begin].weight;
        length.matrixCycles +=
            before[end].matrixCycles - before[begin].matrixCycles;
      }
    }
    return length;
  }

private:
  std::vector<Length> before;
};

/// The lengths of some workgroups, each of which stands for those of its die
/// up to the next.
class Probes {
public:
  Probes(Recorder &recorder, const Ruler &ruler, uint64_t workgroups,
         unsigned dies);

  /// Returns the workgroup that stands for the one at `position`.
  const std::pair<const uint64_t, Length> &find(uint64_t position) const {
    return *std::prev(byDie[position % byDie.size()].upper_bound(position));
  }

  /// Whether lengths change too often to be sought, as in causal attention.
  bool isUneven = false;

private:
  std::vector<std::map<uint64_t, Length>> byDie;
};
} // namespace

static bool areAlike(Length a, Length b) {
  return std::abs(a.weight - b.weight) <= 0.02 * std::max(a.weight, b.weight);
}

Probes::Probes(Recorder &recorder, const Ruler &ruler, uint64_t workgroups,
               unsigned dies)
    : byDie(dies) {
  auto probe = [&](uint64_t position) {
    auto [entry, isNew] = byDie[position % dies].try_emplace(position);
    if (isNew)
      entry->second = ruler.measure(recorder.record(position));
    return entry->second;
  };
  uint64_t effort =
      std::max({recorder.record(0).effort,
                recorder.record(workgroups - 1).effort, uint64_t(1)});
  uint64_t perDie = std::max(kMinProbesPerDie, kProbeEffort / effort / dies);

  // Each die's first and last, and one from each of some equal bands.
  std::deque<std::pair<uint64_t, uint64_t>> gaps;
  auto addBands = [&](uint64_t bands) {
    for (uint64_t die = 0; die < std::min<uint64_t>(dies, workgroups); ++die) {
      uint64_t count = llvm::divideCeil(workgroups - die, dies);
      uint64_t width = llvm::divideCeil(count, bands), previous = die;
      for (uint64_t first = 0; first < count + width; first += width) {
        uint64_t row = std::min(first + scramble(first) % width, count - 1);
        uint64_t position = row * dies + die;
        gaps.emplace_back(std::exchange(previous, position), position);
      }
    }
  };
  addBands(perDie);

  // Where the length changes decides the number of rounds, so it is sought.
  uint64_t budget = 3 * perDie * dies;
  for (; !gaps.empty(); gaps.pop_front()) {
    auto [low, high] = gaps.front();
    uint64_t middle = low + (high - low) / dies / 2 * dies;
    if (areAlike(probe(low), probe(high)) || middle == low || !budget)
      continue;
    --budget;
    gaps.insert(gaps.end(), {{low, middle}, {middle, high}});
  }
  isUneven = budget == 0;
  if (isUneven)
    addBands(std::max(perDie, kUnevenEffort / effort / dies));
  for (uint64_t position : llvm::make_second_range(gaps))
    probe(position);
}

double ck::sim::getWeight(ArrayRef<WorkgroupRecord> records,
                          ArrayRef<Cost> costs) {
  Ruler ruler(costs);
  double weight = 0;
  for (const WorkgroupRecord &record : records)
    weight += ruler.measure(record).weight;
  return weight;
}

/// Returns the workgroups that stand for all of a unit's `jobs`.
static std::vector<uint64_t>
takeSample(ArrayRef<uint64_t> jobs, unsigned occupancy, const Probes &probes,
           Recorder &recorder, const Ruler &ruler) {
  double heaviest = 1;
  for (uint64_t position : jobs)
    heaviest = std::max(heaviest, probes.find(position).second.weight);
  size_t rounds = std::clamp<size_t>(kReplayWeight / heaviest / occupancy, 1,
                                     kMaxReplayedRounds);
  size_t count =
      std::min(jobs.size(), rounds * occupancy + jobs.size() % occupancy);
  std::vector<uint64_t> sample;
  for (size_t index = 0; index < count; ++index) {
    // A probe that was replayed twice would find its own lines in L1, so it is
    // taken only where the workgroup is not as it was thought to be.
    uint64_t position = jobs[(2 * index + 1) * jobs.size() / (2 * count)];
    auto [probe, length] = probes.find(position);
    bool isAlike = areAlike(length, ruler.measure(recorder.record(position)));
    sample.push_back(isAlike ? position : probe);
  }
  return sample;
}

Placement::Placement(const Launch &launch, const Parameters &parameters,
                     ArrayRef<Cost> costs, LaunchResult &result)
    : workgroups(uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2]) {
  unsigned dies = parameters.dies;
  Recorder recorder(launch, parameters, Detail::ControlFlow, result);
  Ruler ruler(costs);
  Probes probes(recorder, ruler, workgroups, dies);

  // The first workgroups fill every place, before any has ended.
  unsigned occupancy = parameters.getOccupancy(launch).first;
  uint64_t places = uint64_t(parameters.units) * occupancy;
  uint64_t stride = llvm::divideCeil(workgroups, kMaxJobs);
  uint64_t numJobs = workgroups / stride;
  std::vector<std::vector<uint64_t>> jobs(parameters.units);
  std::vector<double> loads(parameters.units);
  using Entry = std::pair<double, unsigned>;
  std::vector<std::priority_queue<Entry, std::vector<Entry>, std::greater<>>>
      leastLoaded(dies);
  for (uint64_t index = 0; index < numJobs; ++index) {
    uint64_t position =
        std::min(index / dies * dies * stride + index % dies, workgroups - 1);
    Length length = probes.find(position).second;
    unsigned unit = index % parameters.units;
    auto &queue = leastLoaded[index % dies];
    if (index >= places) {
      unit = queue.top().second;
      queue.pop();
    }
    jobs[unit].push_back(position);
    loads[unit] += length.weight * stride;
    if (index + parameters.units >= places)
      queue.emplace(loads[unit], unit);
    weight += length.weight * stride;
    matrixCycles += length.matrixCycles * stride;
  }
  size_t unit = llvm::max_element(loads) - loads.begin();
  // In order of length, evenly spaced jobs have the mean length of all.
  if (probes.isUneven)
    std::ranges::sort(jobs[unit], {}, [&](uint64_t position) {
      return std::pair(-probes.find(position).second.weight, position);
    });
  sample = takeSample(jobs[unit], occupancy, probes, recorder, ruler);
  busiestWeight = loads[unit];
}
