//===- Conv.h - device_conv_operations --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Whatever the strides, lengths come in CK's order: G, N, C for an input, G, K,
// C for weights and G, N, K for an output, each before 1 to 3 spatial ones.
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_CONV_H
#define CK_MLIR_CONV_H

#include "ck_mlir/Utility.h"

#include <optional>
#include <variant>

namespace ck_mlir {

Problem convForward(const Tensor &input, const Tensor &weights,
                    const Tensor &output, const ConvGeometry &geometry = {},
                    Precision precision = Precision::Full);

/// Writes `input`.
Problem convBackwardData(const Tensor &input, const Tensor &weights,
                         const Tensor &output,
                         const ConvGeometry &geometry = {},
                         Precision precision = Precision::Full);

/// Writes `weights`.
Problem convBackwardWeight(const Tensor &input, const Tensor &weights,
                           const Tensor &output,
                           const ConvGeometry &geometry = {},
                           Precision precision = Precision::Full);

enum class Activation { None, Relu, Tanh };

/// The output is `scale * sum`, `scale * relu(sum + bias)` or
/// `outputScale * tanh(scale * (sum + bias))`, saturated and rounded toward
/// zero.
struct Quantization {
  /// For the layer, or G by K of f32.
  std::variant<float, Tensor> scale = 1.0F;
  Activation activation = Activation::None;
  /// G by K of i32. It goes with an activation.
  std::optional<Tensor> bias;
  float outputScale = 1;
};

/// For int8, in one or two dimensions.
Problem quantizedConvForward(const Tensor &input, const Tensor &weights,
                             const Tensor &output, const ConvGeometry &geometry,
                             const Quantization &quantization);

} // namespace ck_mlir

#endif // CK_MLIR_CONV_H
