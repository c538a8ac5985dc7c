//===- Generators.h - Ops that become tile kernels --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_TILES_GENERATORS_H
#define CK_LIB_CONVERSION_CKTOKERNEL_TILES_GENERATORS_H

#include "../Storages.h"

#include "CK/Dialect/CK/IR/Indexing.h"

namespace mlir::ck::tiles {

/// These emit the kernels of an op. `fusion` is a `ck_kernel.tile_fusion`, or a
/// gather or a scatter alone.
LogicalResult convertFusion(ImplicitLocOpBuilder &b, Storages &storages,
                            Operation *fusion);
LogicalResult convert(ImplicitLocOpBuilder &b, Storages &storages, ScanOp op);
LogicalResult convert(ImplicitLocOpBuilder &b, Storages &storages, TopKOp op);
LogicalResult convert(ImplicitLocOpBuilder &b, Storages &storages, GroupOp op);

/// Emits a kernel that finds where each of the groups of `sizes` starts among
/// `rows`, and then where the last one ends. Row `h - 1` of the result counts
/// in tiles of height `h`, since the kernel that reads it has no schedule yet.
FailureOr<Storage> findGroupOffsets(ImplicitLocOpBuilder &b, Storages &storages,
                                    const Storage &sizes, Int rows);

} // namespace mlir::ck::tiles

#endif // CK_LIB_CONVERSION_CKTOKERNEL_TILES_GENERATORS_H
