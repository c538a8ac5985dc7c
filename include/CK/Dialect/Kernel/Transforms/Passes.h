//===- Passes.h - Passes on ck_kernel ---------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_TRANSFORMS_PASSES_H
#define CK_DIALECT_KERNEL_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::kernel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_TRANSFORMS_PASSES_H
