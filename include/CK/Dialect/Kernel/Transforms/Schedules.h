//===- Schedules.h - The choices for a matmul -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_TRANSFORMS_SCHEDULES_H
#define CK_DIALECT_KERNEL_TRANSFORMS_SCHEDULES_H

#include "CK/Dialect/Kernel/IR/Kernel.h"

namespace mlir::ck::kernel {

/// Up to `limit` schedules that `op` could be given, by their estimated time.
/// Reports an error if what it has fixed leaves none.
FailureOr<SmallVector<ScheduleAttr>> listSchedules(KernelOpInterface op,
                                                   size_t limit);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_TRANSFORMS_SCHEDULES_H
