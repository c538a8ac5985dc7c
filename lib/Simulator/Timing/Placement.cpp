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

/// The effort to spend on finding the lengths of workgroups.
constexpr uint64_t kProbeEffort = 400'000;
constexpr uint64_t kMinProbedRows = 8;
/// Beyond so many workgroups, the last round no longer shows.
constexpr uint64_t kMaxJobs = 1 << 17;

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

/// The lengths of some workgroups, which stand for their neighbours. A *row* is
/// one workgroup for each die. The rows are cut into equal bands, and one row
/// of each band is followed.
class Probes {
public:
  Probes(Recorder &recorder, const Ruler &ruler, uint64_t workgroups,
         unsigned dies);

  /// Returns the workgroup that stands for the one at `position`.
  const std::pair<uint64_t, Length> &find(uint64_t position) const {
    uint64_t band = double(position / dies) * bands / rows;
    return probes[band * dies + position % dies];
  }

private:
  unsigned dies;
  uint64_t rows;
  uint64_t bands;
  std::vector<std::pair<uint64_t, Length>> probes;
};
} // namespace

Probes::Probes(Recorder &recorder, const Ruler &ruler, uint64_t workgroups,
               unsigned dies)
    : dies(dies), rows(llvm::divideCeil(workgroups, dies)) {
  uint64_t effort =
      std::max({recorder.record(0).effort,
                recorder.record(workgroups - 1).effort, uint64_t(1)});
  bands =
      std::min(rows, std::max(kMinProbedRows, kProbeEffort / effort / dies));
  auto getFirstRow = [&](uint64_t band) -> uint64_t {
    return std::ceil(double(band) * rows / bands);
  };
  for (uint64_t band = 0; band < bands; ++band) {
    uint64_t first = getFirstRow(band);
    uint64_t row = first + scramble(band) % (getFirstRow(band + 1) - first);
    for (unsigned die = 0; die < dies; ++die) {
      uint64_t position = row * dies + die;
      if (position >= workgroups)
        position = row ? position - dies : 0;
      probes.emplace_back(position, ruler.measure(recorder.record(position)));
    }
  }
}

double ck::sim::getWeight(ArrayRef<WorkgroupRecord> records,
                          ArrayRef<Cost> costs) {
  Ruler ruler(costs);
  double weight = 0;
  for (const WorkgroupRecord &record : records)
    weight += ruler.measure(record).weight;
  return weight;
}

Placement::Placement(const Launch &launch, const Parameters &parameters,
                     ArrayRef<Cost> costs, LaunchResult &result)
    : workgroups(uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2]) {
  unsigned dies = parameters.dies;
  Recorder recorder(launch, parameters, Detail::ControlFlow, result);
  Probes probes(recorder, Ruler(costs), workgroups, dies);

  // The first workgroups fill every place, before any has ended.
  uint64_t places =
      uint64_t(parameters.units) * parameters.getOccupancy(launch).first;
  uint64_t stride = llvm::divideCeil(workgroups, kMaxJobs);
  uint64_t numJobs = workgroups / stride;
  std::vector<std::vector<Job>> jobs(parameters.units);
  std::vector<double> loads(parameters.units);
  using Entry = std::pair<double, unsigned>;
  std::vector<std::priority_queue<Entry, std::vector<Entry>, std::greater<>>>
      leastLoaded(dies);
  for (uint64_t index = 0; index < numJobs; ++index) {
    uint64_t position = index / dies * dies * stride + index % dies;
    auto [probe, length] = probes.find(position);
    unsigned unit = index % parameters.units;
    auto &queue = leastLoaded[index % dies];
    if (index >= places) {
      unit = queue.top().second;
      queue.pop();
    }
    jobs[unit].push_back({probe, length.weight});
    loads[unit] += length.weight * stride;
    if (index + parameters.units >= places)
      queue.emplace(loads[unit], unit);
    weight += length.weight * stride;
    matrixCycles += length.matrixCycles * stride;
  }
  size_t unit = llvm::max_element(loads) - loads.begin();
  busiest = std::move(jobs[unit]);
  busiestWeight = loads[unit];
}
