//===- Recorder.cpp - Recording what a workgroup does ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Recorder.h"

#include <numeric>

using namespace ck::sim;

/// The effort of an instruction that is run is 1.
constexpr unsigned kAccessEffort = 4;
constexpr unsigned kWaveEffort = 100;
/// Bounds the memory of a wave that waits for another workgroup, and so never
/// ends here.
constexpr uint64_t kMaxWaveEffort = 1 << 24;

namespace {
class Alone final : public GridOrder {
  bool isCancelled() const override { return false; }
  void waitForEarlierWorkgroups() override {}
};
} // namespace

Recorder::Recorder(const Launch &launch, const Parameters &parameters,
                   Detail detail, LaunchResult &result)
    : launch(launch), parameters(parameters), result(result),
      slice(launch.kernel, detail), workgroup(launch, this) {
  if (detail != Detail::AllAddresses)
    return;
  counter = createCounter(launch, result.counters);
  counter->beginWorkgroup();
}

void Recorder::noteLines(const Access &access, WaveRecord &record) const {
  // Neighbouring lanes usually share a piece, and addresses usually ascend.
  unsigned pieceShift = std::countr_zero(parameters.writeBytes);
  std::array<uint64_t, 2 * kMaxLanes + 1> storage;
  uint64_t *end = storage.data();
  uint64_t previous = 0;
  bool ascends = true;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t first = access.addresses[lane] >> pieceShift;
    uint64_t last =
        (access.addresses[lane] + access.sizes[lane] - 1) >> pieceShift;
    ascends &= first >= previous;
    *end = first;
    end += first != previous;
    *end = last;
    end += last != first;
    previous = last;
  });
  if (!ascends) {
    std::sort(storage.data(), end);
    end = std::unique(storage.data(), end);
  }

  Request &request = record.requests.back();
  request.numPieces += end - storage.data();
  unsigned lineShift = std::countr_zero(parameters.lineBytes) - pieceShift;
  for (uint64_t &piece : llvm::make_range(storage.data(), end))
    piece >>= lineShift;
  end = std::unique(storage.data(), end);
  record.lines.insert(record.lines.end(), storage.data(), end);
  request.numLines += end - storage.data();
}

void Recorder::noteAccess(Wave &wave, Access &access) {
  WaveRecord &record = current.waves[wave.index];
  Request &request = record.requests.back();
  waveEfforts[wave.index] +=
      access.space == Space::Global || !request.width ? kAccessEffort : 0;
  // The access to LDS of a copy comes after that to global memory.
  if (!request.width)
    request.kind = access.kind;
  if (request.kind == access.kind)
    request.width += access.width;
  request.sharers = std::max<unsigned>(request.sharers, access.sharers);

  if (counter) {
    uint64_t before = result.counters.ldsCycles;
    counter->onAccess(wave, access);
    request.bankCycles += result.counters.ldsCycles - before;
  }
  if (access.space == Space::Scratch) {
    // The hardware interleaves the lanes' dwords. No allocation lies this low.
    uint64_t slot = (position % 4096 * 32 + wave.index) + 1;
    for (unsigned lane = 0; lane < wave.size; ++lane)
      access.addresses[lane] = (slot << 24) + lane * access.width +
                               access.addresses[lane] * wave.size;
  }
  if (access.space != Space::Lds)
    noteLines(access, record);
}

void Recorder::advance(Wave &wave) {
  const Program &program = *launch.kernel.program;
  unsigned begin = program.getIndex(*wave.next);
  unsigned index = slice.steps[begin].next;
  const Slice::Step &step = slice.steps[index];
  const Instruction &instruction = program.instructions[index];
  WaveRecord &record = current.waves[wave.index];
  // A wait's phase is known only once the wave has passed.
  if (!record.stretches.empty() &&
      wave.current->barrier == BarrierKind::Named &&
      (wave.current->signalsBarrier || wave.current->awaitsBarrier)) {
    record.phases.push_back(workgroup.barriers.getLatestPhase(wave));
    if (wave.current->signalsBarrier)
      record.signalledPhases.push_back(record.phases.back());
  }
  wave.current = &instruction;
  wave.next = wave.current + 1;
  wave.instructionsRun += index + 1 - begin;

  if (record.stretches.empty() || record.stretches.back().end != begin)
    record.stretches.push_back({begin, begin});
  record.stretches.back().end = index + 1;

  if (step.isLocated) {
    record.requests.push_back({.firstLine = uint32_t(record.lines.size())});
    instruction.locate(wave, [&](Access &access) { noteAccess(wave, access); });
  }
  if (step.isRun)
    instruction.execute(wave);

  uint64_t &effort = waveEfforts[wave.index];
  effort += step.isRun;
  if (effort > kMaxWaveEffort) {
    workgroup.abort(wave, Fault::EndlessKernel,
                    "runs for longer than the timing model can follow");
  } else if (effort > maxWaveEffort && wave.state == Wave::Running) {
    wave.state = Wave::Ended;
    current.isCut = true;
  }
}

WorkgroupRecord Recorder::record(uint64_t newPosition, uint64_t maxEffort) {
  position = newPosition;
  unsigned numWaves = workgroup.getNumWaves();
  current.waves.resize(numWaves);
  waveEfforts.assign(numWaves, 0);
  maxWaveEffort = maxEffort / numWaves;
  if (!result.findings.empty())
    return std::exchange(current, {});

  const Dim3 &grid = launch.grid;
  Dim3 id = {uint32_t(position % grid[0]),
             uint32_t(position / grid[0] % grid[1]),
             uint32_t(position / grid[0] / grid[1])};
  Alone order;
  result.findings = workgroup.run(id, order).findings;
  current.effort = std::reduce(waveEfforts.begin(), waveEfforts.end()) +
                   uint64_t(numWaves) * kWaveEffort;

  if (counter) {
    Counters &counters = result.counters;
    ++counters.workgroups;
    counters.waves += numWaves;
    for (const WaveRecord &wave : current.waves)
      for (Stretch stretch : wave.stretches)
        for (unsigned index = stretch.begin; index < stretch.end; ++index)
          ++counters.sites[index].executions;
  }
  return std::exchange(current, {});
}
