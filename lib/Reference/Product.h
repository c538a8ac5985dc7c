//===- Product.h - GEMM and the convolutions, with bounds -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_PRODUCT_H
#define CK_LIB_REFERENCE_PRODUCT_H

#include "CK/Dialect/CK/IR/CK.h"

#include "Tensor.h"

namespace mlir::ck {

/// The extents of letters, as an op's operands reveal them.
class Extents {
public:
  explicit Extents(Operation *op) : op(op) {}

  /// Reports an error if a letter already has another extent.
  LogicalResult bind(StringRef term, ArrayRef<int64_t> shape);

  bool has(char letter) const { return extents.contains(letter); }
  int64_t operator[](char letter) const { return extents.at(letter); }
  Shape getShape(StringRef term) const;

private:
  Operation *op;
  DenseMap<char, int64_t> extents;
};

/// The clauses of one spatial axis, where `image = output * stride + tap *
/// dilation - padBegin`.
struct WindowAxis {
  /// Reports an error if a stride or a dilation is below 1.
  static FailureOr<WindowAxis>
  get(Operation *op, const ConvGeometry &geometry, unsigned axis,
      function_ref<int64_t(OpFoldResult)> getInteger);

  int64_t getOutputExtent(int64_t image, int64_t taps) const {
    int64_t slack = image + padBegin + padEnd - dilation * (taps - 1) - 1;
    return llvm::divideFloorSigned(slack, stride) + 1;
  }

  int64_t stride, dilation, padBegin, padEnd;
};

/// Converts as products do: once, and saturating into an 8-bit float.
std::function<Interval(const Interval &)> getConversion(Type from, Type to);

/// The product of `op`, converted to `resultType`, without the epilogue.
/// `hasWgmma` allows for that instruction's short sums of 8-bit floats.
FailureOr<std::unique_ptr<Tensor>>
createProductTensor(ProductOpInterface op, Type resultType, bool hasWgmma,
                    function_ref<const Tensor &(Value)> getTensor,
                    function_ref<int64_t(OpFoldResult)> getInteger);

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_PRODUCT_H
