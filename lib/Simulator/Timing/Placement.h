//===- Placement.h - Dealing workgroups to units ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_PLACEMENT_H
#define CK_LIB_SIMULATOR_TIMING_PLACEMENT_H

#include "Timing/Costs.h"
#include "Timing/Recorder.h"

namespace ck::sim {

/// How a grid spreads over the chip. Workgroups go to the dies in turn, and
/// there each to the unit that has had the least to do. A workgroup's *weight*
/// is the clocks that its instructions take to issue, and stands for its time.
struct Placement {
  /// Follows the control flow of as many workgroups as is quick.
  Placement(const Launch &launch, const Parameters &parameters,
            ArrayRef<Cost> costs, LaunchResult &result);

  uint64_t workgroups;
  /// Sums over the whole grid.
  double weight = 0;
  double matrixCycles = 0;

  /// The weight of the unit that ends last, and the positions of the workgroups
  /// that stand for all of its own: a few full rounds, and its last one.
  double busiestWeight = 0;
  std::vector<uint64_t> sample;
  /// The mean number of units at work while that one is.
  double getActiveUnits() const { return weight / busiestWeight; }
};

/// Returns the weight of what was recorded.
double getWeight(ArrayRef<WorkgroupRecord> records, ArrayRef<Cost> costs);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_PLACEMENT_H
