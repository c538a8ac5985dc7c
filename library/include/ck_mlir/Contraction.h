//===- Contraction.h - device_contraction_operations ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Lengths are M0, M1, K0, K1 for `a`; N0, N1, K0, K1 for `b`; and M0, M1, N0,
// N1 for `d` and `e`.
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_CONTRACTION_H
#define CK_MLIR_CONTRACTION_H

#include "ck_mlir/Utility.h"

namespace ck_mlir {

/// `e = alpha * (a b)`.
Problem contractionScale(const Tensor &a, const Tensor &b, const Tensor &e,
                         float alpha);

/// `e = alpha * (a b) + beta * d`.
Problem contractionBilinear(const Tensor &a, const Tensor &b, const Tensor &d,
                            const Tensor &e, float alpha, float beta);

} // namespace ck_mlir

#endif // CK_MLIR_CONTRACTION_H
