//===- Workarounds.h - Faults of ptxas --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_NVPTX_WORKAROUNDS_H
#define CK_LIB_TARGET_NVPTX_WORKAROUNDS_H

#include "llvm/IR/Function.h"

namespace mlir::ck {

/// Rewrites code for which PTX has a shorter form than LLVM selects.
void avoidSlowPtx(llvm::Function &function);

/// Rewrites optimized code that ptxas, and so the driver, would compile
/// wrongly. docs/llvm-faults.md lists the faults.
void avoidPtxasMiscompiles(llvm::Function &function);

/// Appends `ptx` to `text`, with other spellings of the instructions that ptxas
/// gets wrong.
void appendRespelledPtx(llvm::StringRef ptx, llvm::SmallVectorImpl<char> &text);

} // namespace mlir::ck

#endif // CK_LIB_TARGET_NVPTX_WORKAROUNDS_H
