//===- conv2d_bwd_data.cpp - A convolution's input gradient ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Common.h"

int main() {
  return runClient([](const ck_mlir::Device &device) {
    Convolution<Half> conv(device, CKTypeF16);
    conv.output.randomize(-16, 16, 1.0 / 16);
    conv.weights.randomize(-16, 16, 1.0 / 16);
    // Without a search, the library takes the likeliest instance.
    ck_mlir::run(device, ck_mlir::convBackwardData(
                             conv.input.tensor, conv.weights.tensor,
                             conv.output.tensor, conv.geometry));

    std::vector<double> expected(conv.input.host.size());
    conv.forEachTerm([&](size_t x, size_t w, size_t y) {
      expected[x] += double(conv.output.host[y]) * double(conv.weights.host[w]);
    });
    check(conv.input, expected);
  });
}
