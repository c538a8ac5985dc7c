//===- Reduction.h - device_reduction_operations ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_REDUCTION_H
#define CK_MLIR_REDUCTION_H

#include "ck_mlir/Utility.h"

namespace ck_mlir {

/// `sums[m]` is the sum over k of `a[m, k] * b[m, k]`. With `a` twice it sums
/// squares, and with strides of 0 on a single 1 it sums `a`.
Problem sumOfProducts(const Tensor &a, const Tensor &b, const Tensor &sums);

} // namespace ck_mlir

#endif // CK_MLIR_REDUCTION_H
