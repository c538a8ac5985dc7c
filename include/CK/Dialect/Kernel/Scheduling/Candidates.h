//===- Candidates.h - The schedules of a matmul -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_CANDIDATES_H
#define CK_DIALECT_KERNEL_SCHEDULING_CANDIDATES_H

#include "CK/Dialect/Kernel/Scheduling/CostModel.h"

namespace mlir::ck::kernel {

struct Candidate {
  Schedule schedule;
  /// Candidates are ranked by `getOvershoot`, and then by their estimated
  /// cycles.
  double overshoot, cycles;
  /// Among equals, the first that was found wins.
  size_t number = 0;
  /// That of its `Estimate`.
  StringRef bottleneck = "";

  bool operator<(const Candidate &other) const {
    return std::tie(overshoot, cycles, number) <
           std::tie(other.overshoot, other.cycles, other.number);
  }
};

/// Up to `limit` complete schedules that agree with `fixed`, best first. If
/// there are none, `complaint` says why.
SmallVector<Candidate, 0> findSchedules(const KernelSpec &spec,
                                        const Target &target,
                                        const Schedule &fixed,
                                        const ProblemSize &size, bool maySplit,
                                        size_t limit, std::string &complaint);

/// The schedules of a SIMT kernel, best first. There always is one.
SmallVector<Candidate, 0> findSimtSchedules(const KernelSpec &spec,
                                            const Target &target,
                                            const Schedule &fixed,
                                            const ProblemSize &size,
                                            bool maySplit);

/// The longest side of a tile that the compiler chooses for a matmul, and for a
/// SIMT kernel.
constexpr int kMaxChosenTile = 256;
constexpr int kMaxSimtTile = 4096;
/// The longest k of a reduction's tile.
constexpr int kMaxReductionTile = 1 << 15;

/// The most parts of a split-K matmul.
constexpr int kMaxSplits = 256;

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_CANDIDATES_H
