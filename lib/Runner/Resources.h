//===- Resources.h - What a code object's kernels use -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_RESOURCES_H
#define CK_LIB_RUNNER_RESOURCES_H

#include "Errors.h"
#include "llvm/Support/JSON.h"

namespace mlir::ck {

/// Each kernel's registers, LDS and scratch memory, by the kernel's name.
Expected<llvm::json::Object> readKernelResources(StringRef codeObject);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_RESOURCES_H
