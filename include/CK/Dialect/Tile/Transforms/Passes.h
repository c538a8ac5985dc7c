//===- Passes.h - Passes on users' kernels ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_PASSES_H
#define CK_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::tile {

/// Up to `limit` complete schedules for the variant of `op` that serves most
/// calls, best first.
FailureOr<SmallVector<ScheduleAttr>> listSchedules(kernel::TilesOp op,
                                                   size_t limit);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_TRANSFORMS_PASSES_H
