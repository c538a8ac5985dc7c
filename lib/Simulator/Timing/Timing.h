//===- Timing.h - The modelled time of a launch -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/timing-model.md describes the model.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_TIMING_H
#define CK_LIB_SIMULATOR_TIMING_TIMING_H

#include "Timing/ComputeUnit.h"

namespace ck::sim {

/// What the timed launches of a device leave for the next.
struct Timeline {
  double seconds = 0;
  /// The allocations that the latest one left in the last-level cache.
  llvm::DenseSet<uint64_t> justWritten;
};

struct Timing {
  std::string toJson(const Launch &launch) const;

  /// With the overhead of the launch.
  double seconds = 0;
  /// From the start of the first workgroup to the end of the last.
  double cycles = 0;
  /// What the busiest unit needs. Memory may need more for the traffic.
  double unitCycles = 0;
  /// The clock that the chip sustains.
  double hertz = 0;
  /// Over the whole chip.
  double matrixBusy = 0;
  /// The mean unit's work over that of the busiest.
  double balance = 0;
  double beyondL2Reads = 0;
  double memoryReads = 0;
  double writes = 0;
  /// The busiest unit.
  UnitTiming unit;
};

/// Models the launch, and advances `timeline`. It fails if a workgroup cannot
/// be followed, with findings in `result`. The counters there are those of the
/// workgroups that were replayed. `trace` may be null.
std::optional<Timing> timeGrid(const Launch &launch, Timeline &timeline,
                               Trace *trace, LaunchResult &result);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_TIMING_H
