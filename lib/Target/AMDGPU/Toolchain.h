//===- Toolchain.h - The steps around code generation -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_AMDGPU_TOOLCHAIN_H
#define CK_LIB_TARGET_AMDGPU_TOOLCHAIN_H

#include "../LLVM/Backend.h"

#include "llvm/IR/Module.h"

namespace mlir::ck {

/// Older ROCm loads version 5, but only 6 records the size of a cluster.
inline int getCodeObjectVersion(const Target &target) {
  return target.has(Feature::Clusters) ? 600 : 500;
}

/// Links in the math functions that `module` calls, from ROCm's device
/// libraries as they were when the compiler was built.
llvm::Error linkDeviceLibraries(llvm::Module &module,
                                llvm::TargetMachine &machine,
                                const Target &target);

/// Links object files into a code object.
CodeOrError linkCodeObject(ArrayRef<SmallVector<char, 0>> objects);

} // namespace mlir::ck

#endif // CK_LIB_TARGET_AMDGPU_TOOLCHAIN_H
