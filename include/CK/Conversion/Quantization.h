//===- Quantization.h - Affine quantization as linalg -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_QUANTIZATION_H
#define CK_CONVERSION_QUANTIZATION_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

namespace mlir::ck {

/// `real = (stored - zeroPoint) * scale`, computed in the type of the scale.
struct Quantization {
  /// These give a `linalg.generic` that converts `tensor` to elements of
  /// `type`. Quantizing rounds to nearest even, and saturates.
  Value quantize(ImplicitLocOpBuilder &b, Value tensor, Type type) const;
  Value dequantize(ImplicitLocOpBuilder &b, Value tensor, Type type) const;

  /// The scale and perhaps the zero point, as scalars or tensors.
  SmallVector<Value, 2> parameters;
  /// Of the input, the parameters and the result.
  SmallVector<AffineMap> maps;
  bool isUnsigned = false, hasUnsignedZeroPoint = false;
  int64_t least = 0, greatest = 0;
};

} // namespace mlir::ck

#endif // CK_CONVERSION_QUANTIZATION_H
