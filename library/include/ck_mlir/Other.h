//===- Other.h - device_other_operations ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_MLIR_OTHER_H
#define CK_MLIR_OTHER_H

#include "ck_mlir/Utility.h"

#include <optional>

namespace ck_mlir {

/// `to = scale * from`, with up to five axes. The strides give the permutation.
Problem permuteScale(const Tensor &from, const Tensor &to, float scale);

// Whatever the strides, an image's lengths are N, C and 1 to 3 spatial ones.
// `window` has a length for each of the latter.

/// `positions` is i32, and counts the pixels of one image.
Problem maxPool(const Tensor &input, const Tensor &output,
                const std::vector<int64_t> &window,
                const ConvGeometry &geometry,
                const std::optional<Tensor> &positions = {});

/// Padding counts as zeros.
Problem averagePool(const Tensor &input, const Tensor &output,
                    const std::vector<int64_t> &window,
                    const ConvGeometry &geometry);

/// These write `input`.
Problem maxPoolBackward(const Tensor &input, const Tensor &output,
                        const std::vector<int64_t> &window,
                        const ConvGeometry &geometry, const Tensor &positions);
Problem averagePoolBackward(const Tensor &input, const Tensor &output,
                            const std::vector<int64_t> &window,
                            const ConvGeometry &geometry);

/// The columns' lengths are N, C, the output's spatial ones and the window's.
Problem imageToColumn(const Tensor &image, const Tensor &columns,
                      const ConvGeometry &geometry);

/// Writes `image`, adding where windows overlap.
Problem columnToImage(const Tensor &image, const Tensor &columns,
                      const ConvGeometry &geometry);

} // namespace ck_mlir

#endif // CK_MLIR_OTHER_H
