//===- Indexing.h - Tensors whose elements are moved or ordered -*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_INDEXING_H
#define CK_LIB_REFERENCE_INDEXING_H

#include "CK/Dialect/CK/IR/Indexing.h"
#include "Tensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::ck {

using TensorOrError = FailureOr<std::unique_ptr<Tensor>>;

/// What an op's operands are in a call.
struct Environment {
  function_ref<const Tensor &(Value)> getTensor;
  function_ref<int64_t(OpFoldResult)> getInteger;
};

TensorOrError createTensor(tensor::ExtractSliceOp op, Environment call);
TensorOrError createTensor(tensor::InsertSliceOp op, Environment call);
TensorOrError createTensor(tensor::ConcatOp op, Environment call);
TensorOrError createTensor(tensor::PadOp op, Environment call);
TensorOrError createTensor(GatherOp op, Environment call);
TensorOrError createTensor(ScatterOp op, Environment call);
TensorOrError createTensor(ScanOp op, Environment call);
/// These give one of several results.
TensorOrError createTensor(TopKOp op, unsigned result, Environment call);
TensorOrError createTensor(GroupOp op, unsigned result, Environment call);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_INDEXING_H
