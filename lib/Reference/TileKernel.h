//===- TileKernel.h - The results of a ck_tile.kernel -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_TILEKERNEL_H
#define CK_LIB_REFERENCE_TILEKERNEL_H

#include "CK/Dialect/Tile/IR/Tile.h"
#include "Tensor.h"

namespace mlir::ck {

/// One for each result. It is an error if two stores meet that must not, or if
/// the results are seen to depend on the open sizes.
FailureOr<std::vector<std::unique_ptr<Tensor>>>
createKernelTensors(tile::KernelOp op,
                    function_ref<const Tensor &(Value)> getTensor,
                    function_ref<int64_t(OpFoldResult)> getInteger);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_TILEKERNEL_H
