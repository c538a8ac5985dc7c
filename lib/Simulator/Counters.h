//===- Counters.h - Exact counts of what a launch did -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_COUNTERS_H
#define CK_SIMULATOR_COUNTERS_H

#include "Chip.h"
#include "Observer.h"

namespace ck::sim {

struct Launch;

struct Counters {
  /// Vector accesses of one kind to global memory.
  struct Traffic {
    uint64_t bytesRequested = 0;
    /// The distinct lines of each instruction, summed.
    uint64_t cacheLines = 0;
  };

  /// What one instruction did.
  struct Site {
    uint64_t executions = 0;
    uint64_t ldsConflictCycles = 0;
  };

  uint64_t workgroups = 0;
  uint64_t waves = 0;
  /// Indexed as the program's instructions are.
  std::vector<Site> sites;
  uint64_t ldsBytes = 0;
  /// Cycles for which the banks were busy.
  uint64_t ldsCycles = 0;
  uint64_t scratchBytes = 0;
  /// Indexed by AccessKind.
  std::array<Traffic, 3> global = {};

  Counters &operator+=(const Counters &other);
  std::string toJson(const Launch &launch) const;
};

/// Returns an observer that adds accesses to `counters`. Executions are counted
/// by whatever runs the instructions.
std::unique_ptr<Observer> createCounter(const Launch &launch,
                                        Counters &counters);

} // namespace ck::sim

#endif // CK_SIMULATOR_COUNTERS_H
