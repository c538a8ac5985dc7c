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

/// Rewrites optimized code that ptxas, and so the driver, would compile
/// wrongly. docs/llvm-faults.md lists the faults.
void avoidPtxasMiscompiles(llvm::Function &function);

} // namespace mlir::ck

#endif // CK_LIB_TARGET_NVPTX_WORKAROUNDS_H
