//===- Other.h - device_other_operations ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_OTHER_H
#define CK_MLIR_OTHER_H

#include "ck_mlir/Utility.h"

namespace ck_mlir {

/// `to = scale * from`, with up to five axes. The strides give the permutation.
Problem permuteScale(const Tensor &from, const Tensor &to, float scale);

} // namespace ck_mlir

#endif // CK_MLIR_OTHER_H
