//===- Reduction.cpp - device_reduction_operations ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Reduction.h"

#include "Code.h"

using namespace ck_mlir;

Problem ck_mlir::sumOfProducts(const Tensor &a, const Tensor &b,
                               const Tensor &sums) {
  return {detail::reductionCodes,
          "sum_of_products",
          {{"mk", a}, {"mk", b}, {"m", sums}}};
}
