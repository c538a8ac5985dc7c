//===- NVPTX.h - Kernels to PTX ---------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_NVPTX_H
#define CK_TARGET_NVPTX_H

#include "CK/Target/AMDGPU.h"

namespace mlir::ck {

/// Compiles a module that `--ck-pipeline` has lowered for an NVIDIA target. Its
/// assembly is PTX with the launch plan, and is the code object too. Safe to
/// call from several threads.
FailureOr<SmallVector<char, 0>> translateToNVPTX(ModuleOp module,
                                                 OutputFormat format);

} // namespace mlir::ck

#endif // CK_TARGET_NVPTX_H
