//===- Schedules.h - Schedules on ops of other dialects ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LINALGTOCK_SCHEDULES_H
#define CK_LIB_CONVERSION_LINALGTOCK_SCHEDULES_H

#include "mlir/IR/Operation.h"

namespace mlir::ck {

/// Refuses a `#ck.schedule` that importing would drop: one on an op that cannot
/// be a product, or under another name than `schedule`.
LogicalResult checkSchedulePlaces(Operation *root);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LINALGTOCK_SCHEDULES_H
