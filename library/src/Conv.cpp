//===- Conv.cpp - device_conv_operations ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ck_mlir/Conv.h"

#include "Code.h"

using namespace ck_mlir;
using namespace ck_mlir::detail;

/// G, N or K, and a channel come before the spatial axes.
constexpr size_t kLeadingAxes = 3;

namespace {
/// One dimension is taken as two, with a height of 1.
struct Convolution {
  using Described = std::pair<std::string, Tensor>;

  Convolution(const Tensor &input, const Tensor &weights, const Tensor &output,
              const ConvGeometry &geometry);

  void addIndex(int64_t value) { scalars.push_back(toIndex(value)); }
  /// A gradient must be told the spatial lengths of its result.
  void addSizes(const Tensor &result) {
    for (size_t axis = kLeadingAxes; axis < result.lengths.size(); ++axis)
      addIndex(result.lengths[axis]);
  }
  Described describe(const char *leading, const char *spatial,
                     const Tensor &tensor) const {
    return {leading + std::string(spatial).substr(3 - rank),
            widen(tensor, kLeadingAxes, tensor.lengths.size() + isWidened)};
  }
  std::string getName(const std::string &rest) const {
    return "conv" + std::to_string(rank) + "d_" + rest;
  }

  bool isWidened;
  size_t rank;
  Described x, w, y;
  std::vector<CKValue> scalars;
};
} // namespace

Convolution::Convolution(const Tensor &input, const Tensor &weights,
                         const Tensor &output, const ConvGeometry &geometry)
    : isWidened(input.lengths.size() == kLeadingAxes + 1),
      rank(input.lengths.size() > kLeadingAxes + 2 ? 3 : 2),
      x(describe("gnc", "dhw", input)), w(describe("gkc", "zyx", weights)),
      y(describe("gnk", "dhw", output)) {
  for (auto [list, neutral] :
       {std::pair(&geometry.strides, 1), std::pair(&geometry.dilations, 1),
        std::pair(&geometry.padBegin, 0), std::pair(&geometry.padEnd, 0)}) {
    if (!list->empty() && list->size() + isWidened != rank)
      throw Error("each list of a convolution's geometry needs a value for "
                  "each spatial axis, or none");
    for (size_t axis = list->size(); axis < rank; ++axis)
      addIndex(neutral);
    for (int64_t value : *list)
      addIndex(value);
  }
}

Problem ck_mlir::convForward(const Tensor &input, const Tensor &weights,
                             const Tensor &output, const ConvGeometry &geometry,
                             Precision precision) {
  Convolution conv(input, weights, output, geometry);
  return {convCodes,
          conv.getName("fwd"),
          {conv.x, conv.w, conv.y},
          conv.scalars,
          precision};
}

Problem ck_mlir::convBackwardData(const Tensor &input, const Tensor &weights,
                                  const Tensor &output,
                                  const ConvGeometry &geometry,
                                  Precision precision) {
  Convolution conv(input, weights, output, geometry);
  conv.addSizes(conv.x.second);
  return {convCodes,
          conv.getName("bwd_data"),
          {conv.y, conv.w, conv.x},
          conv.scalars,
          precision};
}

Problem ck_mlir::convBackwardWeight(const Tensor &input, const Tensor &weights,
                                    const Tensor &output,
                                    const ConvGeometry &geometry,
                                    Precision precision) {
  Convolution conv(input, weights, output, geometry);
  conv.addSizes(conv.w.second);
  return {convCodes,
          conv.getName("bwd_weight"),
          {conv.y, conv.x, conv.w},
          conv.scalars,
          precision};
}

Problem ck_mlir::quantizedConvForward(const Tensor &input,
                                      const Tensor &weights,
                                      const Tensor &output,
                                      const ConvGeometry &geometry,
                                      const Quantization &quantization) {
  if (quantization.bias.has_value() ==
      (quantization.activation == Activation::None))
    throw Error("a quantized convolution has both a bias and an activation, or "
                "neither");
  Convolution conv(input, weights, output, geometry);
  std::vector<Convolution::Described> tensors = {conv.x, conv.w};
  std::string name = "fwd_";
  if (quantization.bias) {
    tensors.emplace_back("gk", *quantization.bias);
    name += quantization.activation == Activation::Relu ? "bias_relu_"
                                                        : "bias_tanh_";
  }
  if (const auto *scales = std::get_if<Tensor>(&quantization.scale)) {
    tensors.emplace_back("gk", *scales);
    name += "perchannel";
  } else {
    conv.scalars.push_back(toScalar(std::get<float>(quantization.scale)));
    name += "perlayer";
  }
  if (quantization.activation == Activation::Tanh)
    conv.scalars.push_back(toScalar(quantization.outputScale));
  tensors.push_back(conv.y);
  return {convCodes, conv.getName(name + "_quantization"), tensors,
          conv.scalars};
}
