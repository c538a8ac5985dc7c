//===- Stencils.h - Convolutions of narrow groups ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_KERNEL_TRANSFORMS_STENCILS_H
#define CK_LIB_DIALECT_KERNEL_TRANSFORMS_STENCILS_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Hardware/Targets.h"

namespace mlir::ck::kernel {

/// Gives the tiles of a filter's gradient several narrow groups, if it has
/// them. The products of different groups are computed, and not stored.
void mergeGroups(KernelSpec &convolution, const Target &target);

/// The kernels of a convolution whose groups are too narrow for an MMA.
struct Stencil {
  /// Fails unless `convolution`, whose axes are not arranged yet, is one that
  /// is faster so. Emits the buffers between the kernels.
  static std::optional<Stencil> get(const KernelSpec &convolution,
                                    const Target &target,
                                    ImplicitLocOpBuilder &b);

  /// A map that puts the filter's channels side by side, if lanes differ in
  /// them.
  std::optional<KernelSpec> filterCopy;
  /// Its axes are arranged.
  KernelSpec matmul;
  /// For a filter's gradient, which has too few elements to give each a lane:
  /// the reduction of the matmul's partial sums, which takes over its epilogue.
  std::optional<KernelSpec> reduction;
};

} // namespace mlir::ck::kernel

#endif // CK_LIB_DIALECT_KERNEL_TRANSFORMS_STENCILS_H
