//===- conv2d_bwd_weight.cpp - A convolution's filter gradient ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

int main() {
  return runClient([](const ck_mlir::Device &device) {
    Convolution<Half> conv(device, CKTypeF16);
    conv.input.randomize(-16, 16, 1.0 / 16);
    conv.output.randomize(-16, 16, 1.0 / 16);
    ck_mlir::run(device, ck_mlir::convBackwardWeight(
                             conv.input.tensor, conv.weights.tensor,
                             conv.output.tensor, conv.geometry));

    std::vector<double> expected(conv.weights.host.size());
    conv.forEachTerm([&](size_t x, size_t w, size_t y) {
      expected[w] += double(conv.output.host[y]) * double(conv.input.host[x]);
    });
    check(conv.weights, expected);
  });
}
