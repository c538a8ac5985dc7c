//===- conv2d_fwd_quantization.cpp - Six int8 convolutions ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The build defines ACTIVATION as None, Relu or Tanh, and PER_CHANNEL as 0
// or 1.
//
//===----------------------------------------------------------------------===//

#include "Common.h"

using ck_mlir::Activation;
using Conv = Convolution<int8_t>;

constexpr Activation kActivation = Activation::ACTIVATION;
constexpr bool kIsPerChannel = PER_CHANNEL;

int main() {
  return runClient([](const ck_mlir::Device &device) {
    Conv conv(device, CKTypeI8);
    conv.input.randomize(-128, 127);
    conv.weights.randomize(-128, 127);
    Array<int32_t> bias(device, CKTypeI32, {Conv::kG, Conv::kK}, {0, 1});
    Array<float> scales(device, CKTypeF32, {Conv::kG, Conv::kK}, {0, 1});
    bias.randomize(-50000, 50000);
    // These keep the results from saturating.
    scales.randomize(200, 600, kActivation == Activation::Tanh ? 2e-8 : 1e-6);

    ck_mlir::Quantization quantization;
    quantization.scale = scales.host[0];
    if (kIsPerChannel)
      quantization.scale = scales.tensor;
    quantization.activation = kActivation;
    if (kActivation != Activation::None)
      quantization.bias = bias.tensor;
    quantization.outputScale = 120;
    runFastest(device, ck_mlir::quantizedConvForward(
                           conv.input.tensor, conv.weights.tensor,
                           conv.output.tensor, conv.geometry, quantization));

    std::vector<double> expected = conv.sumForward();
    for (size_t i = 0; i < expected.size(); ++i) {
      size_t channel = i % bias.host.size();
      double sum = expected[i] + (quantization.bias ? bias.host[channel] : 0);
      float value = scales.host[kIsPerChannel ? channel : 0] * float(sum);
      if (kActivation == Activation::Relu)
        value = std::max(value, 0.0F);
      if (kActivation == Activation::Tanh)
        value = quantization.outputScale * std::tanh(value);
      expected[i] = quantize(value);
    }
    // Two tanh functions may differ in the last bit, and so truncate apart.
    check(conv.output, expected, kActivation == Activation::Tanh ? 1 : 0);
  });
}
