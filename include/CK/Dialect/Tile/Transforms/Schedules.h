//===- Schedules.h - The choices for a product ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_SCHEDULES_H
#define CK_DIALECT_TILE_TRANSFORMS_SCHEDULES_H

#include "CK/Dialect/Tile/IR/Tile.h"

namespace mlir::ck::tile {

/// Up to `limit` schedules that `op` could be given, by their estimated time.
/// Reports an error if what it has fixed leaves none.
FailureOr<SmallVector<ScheduleAttr>> listSchedules(ContractionOp op,
                                                   size_t limit);

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_SCHEDULES_H
