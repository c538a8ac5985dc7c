//===- EngineView.h - Views for a copy engine -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_UTILS_ENGINEVIEW_H
#define CK_DIALECT_TILE_UTILS_ENGINEVIEW_H

#include "CK/Dialect/Tile/Utils/Contraction.h"

namespace mlir::ck::tile {

/// A factor as a copy engine can address it: a matrix at an offset that the
/// workgroup shares, or channels of pixels that windows move over.
struct EngineView {
  static std::optional<EngineView> get(const Contraction &contraction,
                                       const Access &factor);

  /// The stride counts elements.
  struct Dimension {
    AffineExpr extent, stride;
  };
  /// Position `i` of `axis` is at `lower + i * step + tap`. The last position
  /// is `upper` from the end of the dimension.
  struct Window {
    unsigned axis;
    int step, lower, upper;
    AffineExpr tap;
  };

  /// From the fastest: the two sides of a matrix, or else the channels, one for
  /// each window, and the images.
  SmallVector<Dimension, 5> dimensions;
  SmallVector<Window, 3> windows;
  /// Of a matrix, in elements.
  AffineExpr offset;
};

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_ENGINEVIEW_H
