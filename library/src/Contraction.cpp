//===- Contraction.cpp - device_contraction_operations --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Contraction.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

Problem ck_mlir::contractionScale(const Tensor &a, const Tensor &b,
                                  const Tensor &e, float alpha) {
  return {contractionCodes,
          "contraction_scale",
          {{"mokl", a}, {"npkl", b}, {"monp", e}},
          {toScalar(alpha)}};
}

Problem ck_mlir::contractionBilinear(const Tensor &a, const Tensor &b,
                                     const Tensor &d, const Tensor &e,
                                     float alpha, float beta) {
  return {contractionCodes,
          "contraction_bilinear",
          {{"mokl", a}, {"npkl", b}, {"monp", d}, {"monp", e}},
          {toScalar(alpha), toScalar(beta)}};
}
