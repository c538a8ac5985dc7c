//===- Repack.h - Copies that speed a matmul up -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_KERNEL_TRANSFORMS_REPACK_H
#define CK_LIB_DIALECT_KERNEL_TRANSFORMS_REPACK_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Hardware/Targets.h"

namespace mlir::ck::kernel {

/// If it pays, makes `matmul` read copies of its operands that have more
/// channels, and returns the kernels that make those.
SmallVector<KernelSpec, 2> padChannels(KernelSpec &matmul,
                                       ImplicitLocOpBuilder &b);

/// Makes `operand`, which has no bounds, a packed tensor of `type` with `axes`
/// of `matmul`, slowest first. Its rows start at multiples of `alignment`
/// elements. Returns the map that fills it.
KernelSpec repack(const KernelSpec &matmul, Access &operand,
                  ArrayRef<unsigned> axes, Type type, ImplicitLocOpBuilder &b,
                  int alignment = 1);

/// If it pays, makes `matmul` read MX scales from copies in which those of one
/// instruction's rows are side by side, and returns the kernels that make
/// those.
SmallVector<KernelSpec, 2>
repackScales(KernelSpec &matmul, const Target &target, ImplicitLocOpBuilder &b);

/// Where it pays, makes `matmul` read copies of the operands that wgmma cannot
/// take as they are, and returns the kernels that make those.
SmallVector<KernelSpec, 2> repackForWgmma(KernelSpec &matmul,
                                          const Target &target,
                                          ImplicitLocOpBuilder &b);

/// If `target` multiplies only FNUZ floats, replaces a matmul of OCP ones by
/// kernels that recode them.
void recodeOperands(KernelOpInterface op, const Target &target);

} // namespace mlir::ck::kernel

#endif // CK_LIB_DIALECT_KERNEL_TRANSFORMS_REPACK_H
