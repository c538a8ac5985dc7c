//===- Sums.h - The kinds of sum, and the write-back ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A kernel is composed of these: the grid gives a workgroup its tiles, one of
// the sums computes each, and the write-back runs the epilogue on it.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CONTRACTIONTOTILES_SUMS_H
#define CK_LIB_CONVERSION_CONTRACTIONTOTILES_SUMS_H

#include "Grid.h"

namespace mlir::ck::tile {

/// Takes a tile of sums.
using SumConsumer = function_ref<void(Value)>;

/// Products whose waves move from step to step together, at barriers.
void buildLockstepProducts(Grid &grid, const ProductTiling &tiling,
                           SumConsumer finish);

/// Products whose loaders run ahead through a ring of buffers.
void buildRingProducts(Grid &grid, const ProductTiling &tiling,
                       SumConsumer finish);

/// One tile's sum, with each lane reading its own operands.
Value buildDirectSum(Workgroup &workgroup, const Layout &layout);

/// One tile of attention's results, before their epilogue.
void buildAttention(Workgroup &workgroup, const AttentionTiling &tiling,
                    SumConsumer finish);

/// All that a tile of a contraction without factors does, if it has folds or
/// axes for them. The `edges` are the rest of its rows, if they are peeled. If
/// it is resident, the `streamed` inputs stay in registers.
void buildReduction(Workgroup &workgroup, const Layout &layout, Block &body,
                    ArrayRef<Contraction> edges = {},
                    ArrayRef<unsigned> streamed = {});

/// Runs `epilogue` on `sum`, which may be null, and stores the result. If it
/// `mayExchange`, lanes trade results until their stores are wide.
void buildWriteBack(Workgroup &workgroup, Value sum, const Layout &layout,
                    int fastSide, Block &epilogue, bool mayExchange = false);

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_CONTRACTIONTOTILES_SUMS_H
