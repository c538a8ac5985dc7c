//===- Power.cpp - The clock under a power limit --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A GPU at its power limit lowers its clock until the work fits, so each cycle
// grows by what the busy parts draw. `python bench/aiter.py times` fits the
// constants to published times.
//
//===----------------------------------------------------------------------===//

#include "Timing/Power.h"

using namespace ck::sim;

namespace {
struct PowerParameters {
  StringRef chip;
  double launchSeconds;
  /// A cycle's length over that at the peak clock is the sum of `base` and of
  /// the others times their load: the shares of time for which matrix units and
  /// L2 are busy, and the TB/s that are written.
  double base;
  double matrix;
  double l2;
  double written;
};
} // namespace

constexpr unsigned kL2 = 4;
static_assert(std::string_view(kResourceNames[kL2]) == "l2");

constexpr PowerParameters kPower[] = {
    {"gfx942", 2.59e-6, 1.14, 0.75, 0, 0},
    {"gfx950", 3.16e-6, 1.01, 0.2, 0.65, 0.14},
};

std::optional<SustainedTiming> ck::sim::limitPower(const Chip &chip,
                                                   const Timing &timing) {
  const PowerParameters *power =
      llvm::find_if(kPower, [&](const PowerParameters &row) {
        return row.chip == chip.name;
      });
  if (power == std::end(kPower))
    return std::nullopt;
  double seconds = timing.cycles / chip.clockMHz / 1e6;
  double slowdown = std::max(
      1.0, power->base + power->matrix * timing.matrixBusy +
               power->l2 * timing.unit.resources[kL2] * timing.balance +
               power->written * timing.writes / seconds / 1e12);
  return SustainedTiming{power->launchSeconds + seconds * slowdown,
                         chip.clockMHz / slowdown};
}
