//===- Reduction.h - device_reduction_operations ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_REDUCTION_H
#define CK_MLIR_REDUCTION_H

#include "ck_mlir/Utility.h"

#include <optional>

namespace ck_mlir {

/// `sums[m]` is the sum over k of `a[m, k] * b[m, k]`. With `a` twice it sums
/// squares, and with strides of 0 on a single 1 it sums `a`.
Problem sumOfProducts(const Tensor &a, const Tensor &b, const Tensor &sums);

enum class Reduction { Sum, Mean, Max, Min, AMax, ArgMax };

/// Reduces all axes of `input` but the first, of which it may have two. Sums
/// and means are f32. `AMax` is the largest magnitude, and `ArgMax` an i32 that
/// counts in row-major order.
Problem reduce(Reduction kind, const Tensor &input, const Tensor &output);

/// Along the same axes.
Problem softmax(const Tensor &input, const Tensor &output);

/// The lengths of the data, of gamma and beta, and of the statistics.
enum class Normalization {
  /// M by K; K; M.
  Layer,
  /// N by P by G by C, where P counts pixels; G by C; N by G.
  Group,
  /// P by C; C; C.
  Batch,
};

/// Both are f32.
struct Statistics {
  Tensor mean, inverseDeviation;
};

/// `y = gamma * (x - mean) / sqrt(variance + epsilon) + beta`.
Problem normalize(Normalization kind, const Tensor &x, const Tensor &gamma,
                  const Tensor &beta, const Tensor &y, float epsilon = 1e-5F,
                  const std::optional<Statistics> &saved = {});

/// Writes `dx`, and `dgamma` and `dbeta` as f32.
Problem normalizeBackward(Normalization kind, const Tensor &dy, const Tensor &x,
                          const Tensor &gamma, const Statistics &saved,
                          const Tensor &dx, const Tensor &dgamma,
                          const Tensor &dbeta);

} // namespace ck_mlir

#endif // CK_MLIR_REDUCTION_H
