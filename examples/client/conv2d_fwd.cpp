//===- conv2d_fwd.cpp - An f16 convolution --------------------------------===//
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
    conv.weights.randomize(-16, 16, 1.0 / 16);
    runFastest(device,
               ck_mlir::convForward(conv.input.tensor, conv.weights.tensor,
                                    conv.output.tensor, conv.geometry));
    check(conv.output, conv.sumForward());
  });
}
