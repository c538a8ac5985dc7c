//===- Workarounds.h - Faults of LLVM's AMDGPU back end ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/llvm-faults.md lists them, and test/LLVM has a reproducer for each.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_AMDGPU_WORKAROUNDS_H
#define CK_LIB_TARGET_AMDGPU_WORKAROUNDS_H

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PassManager.h"

namespace mlir::ck {

/// Keeps the optimizer from moving a barrier that is inline assembly into or
/// out of a branch. MLIR cannot say `convergent` there.
void markBarriersConvergent(llvm::Module &module);

/// Rewrites optimized code that the back end would select wrongly, or not at
/// all.
void avoidMiscompiles(llvm::Function &function,
                      llvm::FunctionAnalysisManager &analyses);

/// The features that the back end is told that a chip lacks, as it misuses
/// them.
llvm::StringRef getAvoidedFeatures();

/// Rewrites what the back end would take long for, or give scratch memory.
void avoidSlowCode(llvm::Function &function);

/// For a chip that rounds to bf16 in software: leaves out the test for NaN
/// where rounding keeps any NaN anyway.
void roundToBf16Cheaply(llvm::Function &function);

/// Adds the passes that follow the hazard recognizer.
void addMissedWaitStates(llvm::legacy::PassManager &passes);

/// Returns a pass manager that puts our workarounds among the back end's passes
/// as those are added.
std::unique_ptr<llvm::legacy::PassManager> createCodeGenerator();

} // namespace mlir::ck

#endif // CK_LIB_TARGET_AMDGPU_WORKAROUNDS_H
