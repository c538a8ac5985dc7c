//===- gemm.cpp - An f16 GEMM from the library ----------------------------===//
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
    // A is row-major and B column-major.
    Array<Half> a(device, CKTypeF16, {kM, kK}, {0, 1});
    Array<Half> b(device, CKTypeF16, {kK, kN}, {1, 0});
    Array<Half> c(device, CKTypeF16, {kM, kN}, {0, 1});
    a.randomize(-16, 16, 1.0 / 16);
    b.randomize(-16, 16, 1.0 / 16);
    runFastest(device, ck_mlir::gemm(a.tensor, b.tensor, c.tensor));
    check(c, multiply(a, b));
  });
}
