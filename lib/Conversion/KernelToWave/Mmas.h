//===- Mmas.h - The ops of a tiled matmul -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_MMAS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_MMAS_H

#include "Workgroup.h"

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

namespace mlir::ck::wave {

/// A value for each operand of a matmul.
using Tiles = std::array<Value, 2>;

/// The buffers of an operand, with the swizzle that suits its accesses and the
/// reads of `others`.
SharedType getBufferType(const kernel::MatmulTiling &tiling, int operand,
                         const Target &target,
                         ArrayRef<std::pair<Layout, ReadKind>> others = {});

/// Reads one slice of k of an operand.
Value readSlice(TileBuilder &builder, const kernel::MatmulTiling &tiling,
                int operand, Value shared, int slice);
/// Adds the product of two slices to `acc`.
Value multiplySlices(ImplicitLocOpBuilder &b,
                     const kernel::MatmulTiling &tiling, Tiles slices,
                     Value acc, ArrayRef<Value> scales = {});

/// Adds a whole step's product to `acc`, or if that is null to zero. An operand
/// without `shared` memory is held in registers, and `getHeld` gives its
/// slices.
Value multiplyStep(TileBuilder &builder, const kernel::MatmulTiling &tiling,
                   Tiles shared, Value acc,
                   function_ref<Value(int)> getHeld = {}, int slicesAhead = 0);

/// Says which waves of `kernel` only load, if any do.
void setRoles(plan::KernelOp kernel, const kernel::MatmulTiling &tiling,
              int consumerRegisters = 0, int producerRegisters = 0);
/// Asks `ck-pipeline-loops` and `ck-overlap-loops` for the tiling's main loop.
void setPipeline(Operation *loop, const kernel::MatmulTiling &tiling,
                 const Target &target, bool tailFirst, bool ignoresZeros);

/// Trades elements among lanes, so that each has runs of up to `width` along
/// `side`.
Value widenRuns(ImplicitLocOpBuilder &b, Value tile, int side, int width);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_MMAS_H
