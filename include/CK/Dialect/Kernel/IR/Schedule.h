//===- Schedule.h - A schedule that can be changed --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_SCHEDULE_H
#define CK_DIALECT_KERNEL_IR_SCHEDULE_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck::kernel {

/// The fields of a `ScheduleAttr`. Those that are empty are still to be chosen.
struct Schedule {
  Schedule() = default;
  /// `attr` may be null.
  Schedule(ScheduleAttr attr);
  /// Null if no field is given.
  ScheduleAttr getAttr(MLIRContext *context) const;

  /// Whether any field is given that a SIMT kernel does not have.
  bool fixesMatmulTiling() const;
  /// Only the fields that affect rounding: the instruction, split-K and
  /// atomics.
  Schedule withoutTiling() const;
  std::array<int, 2> getCluster() const {
    return cluster.empty() ? std::array{1, 1}
                           : std::array{cluster[0], cluster[1]};
  }
  int getClusterSize() const { return getCluster()[0] * getCluster()[1]; }
  bool mayBeSplit() const { return splitK > 1 || grid == GridKind::StreamK; }

  bool operator==(const Schedule &) const = default;

  SmallVector<int, 3> tile;
  SmallVector<int, 2> waves;
  std::optional<InstructionKind> instruction;
  std::optional<int> splitK;
  bool atomics = false;
  std::optional<GridKind> grid;
  std::optional<int> band;
  std::optional<CopyKind> copy;
  std::optional<int> prefetch, buffers;
  std::optional<bool> transposingReads;
  std::optional<int> loaders;
  std::optional<OverlapKind> overlap;
  std::optional<bool> readAhead;
  SmallVector<int, 2> cluster;
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_SCHEDULE_H
