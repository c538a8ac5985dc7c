//===- Reduction.h - Reductions on intervals --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_REDUCTION_H
#define CK_LIB_REFERENCE_REDUCTION_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "Tensor.h"

namespace mlir::ck {

/// What the results of a `ck.reduce` share.
class Reduction;

/// Null after an error.
std::shared_ptr<Reduction>
createReduction(ReduceOp op, function_ref<const Tensor &(Value)> getTensor,
                function_ref<int64_t(OpFoldResult)> getInteger);

std::unique_ptr<Tensor> createReducedTensor(const Reduction &reduction,
                                            unsigned result);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_REDUCTION_H
