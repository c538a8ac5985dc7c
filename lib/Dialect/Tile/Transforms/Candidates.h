//===- Candidates.h - Schedules for users' kernels --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"
#include "CK/Dialect/Tile/Transforms/LayoutAssignment.h"

namespace mlir::ck::tile {

/// Ranks a kernel with those layouts among the same kernel's other schedules.
kernel::Candidate estimate(const LayoutAssignment &layouts,
                           const kernel::Schedule &schedule);

/// Up to `limit` complete schedules that agree with `fixed`, best first. If
/// there are none, `complaint` says why.
SmallVector<kernel::Schedule> findSchedules(const Dataflow &dataflow,
                                            const Target &target,
                                            const kernel::Schedule &fixed,
                                            size_t limit,
                                            std::string &complaint);

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
