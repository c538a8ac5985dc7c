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

/// Returns the bytes of the pieces of global memory that atomics change.
static double countAtomicBytes(ArrayRef<WorkgroupRecord> records,
                               const Parameters &parameters) {
  double pieces = 0;
  for (const WorkgroupRecord &record : records)
    for (const WaveRecord &wave : record.waves)
      for (const Request &request : wave.requests)
        if (request.kind == AccessKind::Atomic)
          pieces += request.numPieces;
  return pieces * parameters.writeBytes;
}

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
    trace->beginLaunch(launch.kernel.code.name);
  Timing timing;
  timing.unit =
      replay({launch, parameters, costs,
              findMainLoop(*launch.kernel.program, result.counters.sites),
              traffic, placement.getActiveUnits(), trace},
             records);
  timing.beyondL2Reads = traffic.beyondL2Reads;
  timing.memoryReads = traffic.memoryReads;
  timing.writes = traffic.writes;

  double replayed = getWeight(records, costs);
  timing.unitCycles = timing.unit.cycles * placement.busiestWeight / replayed;
  double memoryCycles =
      (traffic.memoryReads + traffic.writes) / parameters.memoryRate;
  double atomicCycles =
      parameters.fabricAtomicRate
          ? countAtomicBytes(records, parameters) * placement.weight /
                replayed / (parameters.fabricAtomicRate * parameters.dies)
          : 0;
  timing.cycles = std::max({timing.unitCycles, memoryCycles, atomicCycles});
  timing.balance = placement.getActiveUnits() / parameters.units;
  timing.matrixBusy = placement.matrixCycles /
                      (timing.cycles * parameters.units * kSimdsPerUnit);

  double overhead = getLaunchOverhead(launch.getChip());
  timing.hertz = getSustainedClock(launch.getChip(), timing);
  timing.seconds = overhead + timing.cycles / timing.hertz;
  if (trace)
    trace->endLaunch(timeline.seconds + overhead, timing.hertz);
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
      {"unit_cycles", std::llround(unitCycles)},
      {"clock_mhz", hertz / 1e6},
      {"peak_clock_mhz", launch.getChip().clockMHz},
      {"memory_bound", cycles > unitCycles},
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
  std::string text;
  llvm::raw_string_ostream(text) << json::Value(std::move(object));
  return text;
}
