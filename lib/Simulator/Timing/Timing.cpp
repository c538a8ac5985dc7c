//===- Timing.cpp - The modelled time of a launch -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Timing.h"
#include "MainLoop.h"
#include "Timing/Power.h"

#include "llvm/Support/JSON.h"

using namespace ck::sim;
namespace json = llvm::json;

std::optional<Timing> ck::sim::timeGrid(const Launch &launch,
                                        Timeline &timeline, Trace *trace,
                                        LaunchResult &result) {
  DefaultFloatEnvironment environment;
  Parameters parameters(launch.getChip());
  std::vector<Cost> costs = getCosts(launch.kernel, parameters);
  Placement placement(launch, parameters, costs, result);
  if (!result.findings.empty())
    return std::nullopt;
  Traffic traffic(launch, parameters, costs, placement, timeline.justWritten,
                  result);

  Recorder recorder(launch, parameters, Detail::AllAddresses, result);
  std::vector<WorkgroupRecord> records;
  records.reserve(placement.sample.size());
  for (uint64_t position : placement.sample)
    records.push_back(recorder.record(position));
  if (!result.findings.empty())
    return std::nullopt;

  if (trace)
    trace->beginLaunch(launch.kernel.code.name,
                       timeline.seconds + parameters.launchSeconds,
                       parameters.hertz);
  Timing timing;
  timing.unit =
      replay({launch, parameters, costs,
              findMainLoop(*launch.kernel.program, result.counters.sites),
              traffic, placement.getActiveUnits(), trace},
             records);
  timing.beyondL2Reads = traffic.beyondL2Reads;
  timing.memoryReads = traffic.memoryReads;
  timing.writes = traffic.writes;

  double unitCycles =
      timing.unit.cycles * placement.busiestWeight / getWeight(records, costs);
  double memoryCycles =
      (traffic.memoryReads + traffic.writes) / parameters.memoryRate;
  timing.isMemoryBound = memoryCycles > unitCycles;
  timing.cycles = std::max(unitCycles, memoryCycles);
  timing.seconds = parameters.launchSeconds + timing.cycles / parameters.hertz;
  timing.balance = placement.getActiveUnits() / parameters.units;
  timing.matrixBusy = placement.matrixCycles /
                      (timing.cycles * parameters.units * kSimdsPerUnit);

  timeline.seconds += timing.seconds;
  timeline.justWritten = std::move(traffic.written);
  return timing;
}

static json::Object toShares(ArrayRef<StringRef> names,
                             ArrayRef<double> values) {
  json::Object object;
  for (auto [name, value] : llvm::zip_equal(names, values))
    object[name] = value;
  return object;
}

std::string Timing::toJson(const Launch &launch) const {
  const std::string &name = launch.kernel.code.name;
  auto [occupancy, limit] = Parameters(launch.getChip()).getOccupancy(launch);
  json::Object object{
      {"kernel", json::isUTF8(name) ? name : json::fixUTF8(name)},
      {"seconds", seconds},
      {"cycles", std::llround(cycles)},
      {"clock_mhz", launch.getChip().clockMHz},
      {"memory_bound", isMemoryBound},
      {"matrix_busy", matrixBusy},
      {"balance", balance},
      {"resident_workgroups", occupancy},
      {"resident_limit", limit},
      {"bytes", json::Object{{"read_beyond_l2", std::llround(beyondL2Reads)},
                             {"read_from_memory", std::llround(memoryReads)},
                             {"written", std::llround(writes)}}},
      {"activities", toShares(kActivityNames, unit.activities)},
      {"phases", toShares(kPhaseNames, unit.phases)},
      {"resources", toShares(kResourceNames, unit.resources)}};
  if (std::optional<SustainedTiming> sustained =
          limitPower(launch.getChip(), *this))
    object["sustained"] = json::Object{{"seconds", sustained->seconds},
                                       {"clock_mhz", sustained->clockMHz}};
  std::string text;
  llvm::raw_string_ostream(text) << json::Value(std::move(object));
  return text;
}
