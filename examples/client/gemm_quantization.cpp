//===- gemm_quantization.cpp - An int8 GEMM with a scale ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

#include <ck_mlir/Gemm.h>

int main() {
  return runClient([](const ck_mlir::Device &device) {
    constexpr int64_t kM = 200, kN = 136, kK = 256;
    constexpr float kScale = 0.0006F;
    Array<int8_t> a(device, CKTypeI8, {kM, kK}, {0, 1});
    Array<int8_t> b(device, CKTypeI8, {kK, kN}, {1, 0});
    Array<int8_t> c(device, CKTypeI8, {kM, kN}, {0, 1});
    a.randomize(-128, 127);
    b.randomize(-128, 127);
    runFastest(device,
               ck_mlir::quantizedGemm(a.tensor, b.tensor, c.tensor, kScale));

    std::vector<double> expected = multiply(a, b);
    for (double &value : expected)
      value = quantize(kScale * float(value));
    check(c, expected);
  });
}
