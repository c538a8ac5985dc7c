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

/// Returns the seconds that a launch takes beyond its cycles.
double getLaunchOverhead(const Chip &chip);

/// Returns the clock, in Hz, at which the chip keeps to its power limit under
/// this load. A chip that has no measurements to fit that to stays at its peak.
double getSustainedClock(const Chip &chip, const Timing &timing);

} // namespace ck::sim

#endif // CK_SIMULATOR_TIMING_POWER_H
