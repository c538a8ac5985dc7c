//===- Candidates.h - The schedules of a product ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H

#include "CostModel.h"

namespace mlir::ck::tile {

struct Candidate {
  Schedule schedule;
  /// What it is ranked by: first `getExcess`, and then its estimated cycles.
  double excess, cycles;
  /// Among equals, the first that was found wins.
  size_t number = 0;

  bool operator<(const Candidate &other) const {
    return std::tie(excess, cycles, number) <
           std::tie(other.excess, other.cycles, other.number);
  }
};

/// Up to `limit` complete schedules that agree with `fixed`, best first. If
/// there are none, `complaint` says why.
SmallVector<Candidate, 0> findSchedules(const Contraction &contraction,
                                        const Target &target,
                                        const Schedule &fixed,
                                        const ProblemSize &size, bool maySplit,
                                        size_t limit, std::string &complaint);

/// The same for a contraction without k axes, which always has one.
SmallVector<Candidate, 0> findDirectSchedules(const Contraction &contraction,
                                              const Target &target,
                                              const Schedule &fixed,
                                              const ProblemSize &size,
                                              bool maySplit);

/// The tile of a reduction whose k has that `length`. If it `mustCover` k, it
/// does so unless the registers are too few.
Schedule chooseReductionTile(const Contraction &contraction,
                             const Target &target,
                             std::optional<int64_t> length, bool mustCover);

/// Replaces a reduction by its scheduled variants.
void scheduleReduction(ContractionOp op, const Target &target);

/// Replaces attention by its scheduled variants.
LogicalResult scheduleAttention(ContractionOp op, const Target &target);

constexpr int kMaxSplits = 256, kMaxKeySplits = 32;

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
