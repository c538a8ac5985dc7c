//===- AMDGPU.h - Code objects for AMD GPUs ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_AMDGPU_H
#define CK_TARGET_AMDGPU_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

enum class OutputFormat {
  /// After optimization, as text.
  LLVMIR,
  Assembly,
  /// A linked code object.
  Hsaco
};

/// Compiles a module that `--ck-pipeline` has lowered, with its launch plan.
/// Safe to call from several threads.
FailureOr<SmallVector<char, 0>> translateToAMDGPU(ModuleOp module,
                                                  OutputFormat format);

} // namespace mlir::ck

#endif // CK_TARGET_AMDGPU_H
