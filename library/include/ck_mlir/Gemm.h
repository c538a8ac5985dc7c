//===- Gemm.h - device_gemm_operations --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_GEMM_H
#define CK_MLIR_GEMM_H

#include "ck_mlir/Utility.h"

#include <optional>

namespace ck_mlir {

/// `c = a b`, with lengths M by K, K by N and M by N, each perhaps after a
/// batch's. The strides give the layouts.
Problem gemm(const Tensor &a, const Tensor &b, const Tensor &c,
             Precision precision = Precision::Full);

/// For int8: `c = scale * (a b)`, saturated and rounded toward zero.
Problem quantizedGemm(const Tensor &a, const Tensor &b, const Tensor &c,
                      float scale);

/// A list of products, with `b` G by K by N. `sizes` is i32, on the device. If
/// `a` and `c` have a G axis too, it is G by 3 and holds each group's M, N and
/// K. Otherwise it holds each one's M, and their rows follow each other. The
/// rest of `c` becomes 0.
Problem groupedGemm(const Tensor &a, const Tensor &b, const Tensor &c,
                    const Tensor &sizes);

/// `c = a ((b - zeroPoints) * scales)`, with `b` K by N. For i8, `scales` has N
/// values. For i4 and ui4 it is K/32 or K/128 by N, and only ui4 has zero
/// points, alike and of its type. f4E2M1FN has f8E8M0FNU scales, K/32 by N.
Problem dequantizedGemm(const Tensor &a, const Tensor &b, const Tensor &scales,
                        const Tensor &c,
                        const std::optional<Tensor> &zeroPoints = {});

/// `o = softmax(scale * q k^T + bias) v`. Each tensor's lengths are a batch's,
/// the heads', the sequence's and one head's; the bias's end in both
/// sequences'.
Problem attention(const Tensor &q, const Tensor &k, const Tensor &v,
                  const Tensor &o, float scale,
                  const std::optional<Tensor> &bias = {});

/// A query sees no later key.
Problem causalAttention(const Tensor &q, const Tensor &k, const Tensor &v,
                        const Tensor &o, float scale);

} // namespace ck_mlir

#endif // CK_MLIR_GEMM_H
