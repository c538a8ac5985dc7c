//===- TmaView.h - Views that TMA can load ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_TMAVIEW_H
#define CK_DIALECT_KERNEL_SCHEDULING_TMAVIEW_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"

namespace mlir::ck::kernel {

/// An operand as TMA can address it: a matrix at an offset that the workgroup
/// shares, or in im2col mode the channels of pixels that windows move over.
struct TmaView {
  static std::optional<TmaView> get(const KernelSpec &spec,
                                    const Access &operand);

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
  /// A matrix's offset in the buffer, in elements.
  AffineExpr offset;
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_TMAVIEW_H
