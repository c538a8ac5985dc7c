//===- Gemm.h - device_gemm_operations --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_GEMM_H
#define CK_MLIR_GEMM_H

#include "ck_mlir/Utility.h"

namespace ck_mlir {

/// `c = a b`, with lengths M by K, K by N and M by N, each perhaps after a
/// batch's. The strides give the layouts.
Problem gemm(const Tensor &a, const Tensor &b, const Tensor &c,
             Precision precision = Precision::Full);

/// For int8: `c = scale * (a b)`, saturated and rounded toward zero.
Problem quantizedGemm(const Tensor &a, const Tensor &b, const Tensor &c,
                      float scale);

} // namespace ck_mlir

#endif // CK_MLIR_GEMM_H
