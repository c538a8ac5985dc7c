//===- Gemm.cpp - device_gemm_operations ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Gemm.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

static std::vector<std::pair<std::string, Tensor>>
describe(const Tensor &a, const Tensor &b, const Tensor &c) {
  return {{"bmk", widen(a, 0, 3)},
          {"bkn", widen(b, 0, 3)},
          {"bmn", widen(c, 0, 3)}};
}

Problem ck_mlir::gemm(const Tensor &a, const Tensor &b, const Tensor &c,
                      Precision precision) {
  return {gemmCodes, "gemm", describe(a, b, c), {}, precision};
}

Problem ck_mlir::quantizedGemm(const Tensor &a, const Tensor &b,
                               const Tensor &c, float scale) {
  return {gemmCodes, "gemm_quantization", describe(a, b, c), {toScalar(scale)}};
}
