//===- SizeRanges.h - Schedules by run-time size ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_KERNEL_TRANSFORMS_SIZERANGES_H
#define CK_LIB_DIALECT_KERNEL_TRANSFORMS_SIZERANGES_H

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

namespace mlir::ck::kernel {

/// A schedule, and the lengths of a side that it is for: each range is above
/// its first number, and up to its second.
struct SizeVariant {
  Schedule schedule;
  SmallVector<std::pair<int64_t, int64_t>> ranges;
};

/// The m or the n of a matmul, if no other of its extents comes at run time.
std::optional<AxisKind> getOnlyDynamicSide(const KernelSpec &spec);

/// The best schedule that agrees with a fixed one, for a length of that side.
using ScheduleFinder = function_ref<Candidate(const Schedule &, int64_t)>;

/// A few schedules for the lengths of `side` that the checks around `op` allow.
/// The last takes all that the others leave. `large` is the schedule for a side
/// without a limit.
SmallVector<SizeVariant, 0> findSizeVariants(KernelOpInterface op,
                                             AxisKind side,
                                             const Schedule &large,
                                             ScheduleFinder find);

} // namespace mlir::ck::kernel

#endif // CK_LIB_DIALECT_KERNEL_TRANSFORMS_SIZERANGES_H
