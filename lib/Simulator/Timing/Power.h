//===- Power.h - The clock under a power limit ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_TIMING_POWER_H
#define CK_SIMULATOR_TIMING_POWER_H

#include "Timing/Timing.h"

namespace ck::sim {

struct SustainedTiming {
  double seconds;
  double clockMHz;
};

/// Returns what a launch takes on a GPU that keeps to its power limit, or
/// nothing for a chip that has no measurements to fit that to.
std::optional<SustainedTiming> limitPower(const Chip &chip,
                                          const Timing &timing);

} // namespace ck::sim

#endif // CK_SIMULATOR_TIMING_POWER_H
