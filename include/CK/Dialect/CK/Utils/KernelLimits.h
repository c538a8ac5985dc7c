//===- KernelLimits.h - How much one kernel can take ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_KERNELLIMITS_H
#define CK_DIALECT_CK_UTILS_KERNELLIMITS_H

#include "mlir/IR/Operation.h"

namespace mlir::ck {

/// The most ops of scalar code in one kernel. LLVM follows a chain of them by
/// recursion.
constexpr size_t kMaxScalarOps = 20000;

/// Whether the `ck` ops together stay within a kernel's limits on arguments and
/// on scalar code. Every fusion asks, so that none makes a program invalid.
bool fitOneKernel(ArrayRef<Operation *> ops);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_KERNELLIMITS_H
