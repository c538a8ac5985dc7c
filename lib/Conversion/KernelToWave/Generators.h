//===- Generators.h - The code of each kind of kernel -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A kernel is composed of these: the grid gives a workgroup its tiles, a main
// loop computes each tile's accumulator, and the epilogue stores it.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_GENERATORS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_GENERATORS_H

#include "Grid.h"

namespace mlir::ck::wave {

/// Takes a tile's finished accumulator.
using AccumulatorConsumer = function_ref<void(Value)>;

/// The accumulator of each of the workgroup's tiles of a matmul.
void buildMatmul(Grid &grid, const kernel::MatmulTiling &tiling,
                 AccumulatorConsumer finish);

/// One tile's accumulator, with each lane loading its own operands.
Value buildSimtLoop(Workgroup &workgroup, const Layout &layout);

/// The same at each point of the unrolled axes that the output has.
void buildStencil(Workgroup &workgroup, const Layout &layout,
                  AccumulatorConsumer finish);

/// All that a tile of a `ck_kernel.reduce` does. The `edges` are the rest of
/// its rows, if they are peeled. If it is resident, the `streamed` inputs stay
/// in registers.
void buildReduction(Workgroup &workgroup, const Layout &layout, Block &body,
                    ArrayRef<kernel::KernelSpec> edges = {},
                    ArrayRef<unsigned> streamed = {});

/// Runs `epilogue` on `acc`, which may be null, and stores the result. If it
/// `mayShuffle`, lanes trade results until their stores are wide. With
/// `resultBuffers`, TMA stores them instead.
void buildEpilogue(Workgroup &workgroup, Value acc, const Layout &layout,
                   int fastSide, Block &epilogue, bool mayShuffle = false,
                   std::optional<SharedLayout> resultBuffers = {});

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_GENERATORS_H
