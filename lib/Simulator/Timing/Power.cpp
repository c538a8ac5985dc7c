//===- Power.cpp - The clock under a power limit --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A GPU at its power limit lowers its clock until the launch takes as long as
// the limit needs to supply its energy. `python bench/aiter.py times` fits the
// constants to published times.
//
//===----------------------------------------------------------------------===//

#include "Timing/Power.h"

using namespace ck::sim;

namespace {
struct PowerParameters {
  StringRef chip;
  /// Assumed where it is not fitted: AITER's quickest kernel takes 2.8 us.
  double launchMicroseconds = 2;
  /// Energies, as the time in which the limit supplies them. These are in peak
  /// cycles, for a cycle of the busiest unit and of all the matrix units.
  double base = 0;
  double matrix = 0;
  /// These are in seconds for each TB.
  double readBeyondL2 = 0;
  double readFromMemory = 0;
  double written = 0;
};
} // namespace

constexpr PowerParameters kPower[] = {
    {"gfx942", 1.919, 1.069, 0.881, 0, 0.02, 0.025},
    {"gfx950", 3.779, 0.689, 0.824, 0.025, 0.025, 0.181},
};

static PowerParameters getPower(const Chip &chip) {
  const auto *row =
      std::ranges::find(kPower, chip.name, &PowerParameters::chip);
  return row == std::end(kPower) ? PowerParameters() : *row;
}

double ck::sim::getLaunchOverhead(const Chip &chip) {
  return getPower(chip).launchMicroseconds * 1e-6;
}

double ck::sim::getSustainedClock(const Chip &chip, const Timing &timing) {
  PowerParameters power = getPower(chip);
  double peak = chip.clockMHz * 1e6;
  double seconds = (power.base * timing.unitCycles +
                    power.matrix * timing.matrixBusy * timing.cycles) /
                       peak +
                   (power.readBeyondL2 * timing.beyondL2Reads +
                    power.readFromMemory * timing.memoryReads +
                    power.written * timing.writes) /
                       1e12;
  return seconds > timing.cycles / peak ? timing.cycles / seconds : peak;
}
