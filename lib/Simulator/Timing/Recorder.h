//===- Recorder.h - Recording what a workgroup does -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_RECORDER_H
#define CK_LIB_SIMULATOR_TIMING_RECORDER_H

#include "Timing/Parameters.h"
#include "Timing/Slice.h"
#include "Workgroup.h"

namespace ck::sim {

/// Instructions that ran one after another, as indices into the program.
struct Stretch {
  unsigned begin;
  unsigned end;
};

/// What one execution of a memory instruction asks of the hardware.
struct Request {
  /// It touches this many of its wave's `lines`, from `firstLine` on.
  uint32_t firstLine = 0;
  uint32_t numLines = 0;
  /// The pieces that the L2 must write.
  uint32_t numPieces = 0;
  uint32_t bankCycles = 0;
  /// The bytes of all its accesses, for one lane.
  uint32_t width = 0;
  /// The workgroups among which a multicast load's cost in L2 is shared.
  uint8_t sharers = 1;
  AccessKind kind = AccessKind::Load;
};

struct WaveRecord {
  std::vector<Stretch> stretches;
  /// One for each instruction that was located.
  std::vector<Request> requests;
  /// Addresses divided by the size of a cache line.
  std::vector<uint64_t> lines;
  /// The phase of each signal of a named barrier, and of each wait for one.
  std::vector<Barriers::Phase> phases;
  /// Those of the signals alone.
  std::vector<Barriers::Phase> signalledPhases;
};

struct WorkgroupRecord {
  std::vector<WaveRecord> waves;
  /// A measure of the host's time that recording took.
  uint64_t effort = 0;
  /// Whether waves were stopped before their end.
  bool isCut = false;
};

/// Runs a slice of workgroups, without changing memory.
class Recorder final : WaveDriver {
public:
  /// The first findings go to `result`, and at full detail so do counters.
  Recorder(const Launch &launch, const Parameters &parameters, Detail detail,
           LaunchResult &result);

  /// `position` counts workgroups in the order of their dispatch. Recording is
  /// cut short after `maxEffort`.
  WorkgroupRecord record(uint64_t position, uint64_t maxEffort = UINT64_MAX);

private:
  void advance(Wave &wave) override;
  bool isCutShort() const override { return current.isCut; }
  void noteAccess(Wave &wave, Access &access);
  void noteLines(const Access &access, WaveRecord &record) const;

  const Launch &launch;
  const Parameters &parameters;
  LaunchResult &result;
  Slice slice;
  Workgroup workgroup;
  /// Null unless the detail is full.
  std::unique_ptr<Observer> counter;

  uint64_t position = 0;
  uint64_t maxWaveEffort = 0;
  std::vector<uint64_t> waveEfforts;
  WorkgroupRecord current;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_RECORDER_H
