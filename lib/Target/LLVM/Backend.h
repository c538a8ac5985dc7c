//===- Backend.h - What the vendors' back ends share ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_LLVM_BACKEND_H
#define CK_LIB_TARGET_LLVM_BACKEND_H

#include "CK/Hardware/Targets.h"
#include "CK/Target/AMDGPU.h"
#include "CK/Target/LaunchPlan.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Target/TargetMachine.h"

namespace llvm {
class IRBuilderBase;
} // namespace llvm

namespace mlir::ck {

using CodeOrError = llvm::Expected<SmallVector<char, 0>>;

/// Translates the kernels and the plan of `module`, and has `compile` finish
/// them. LLVM's errors become diagnostics.
FailureOr<SmallVector<char, 0>>
translateKernels(ModuleOp module,
                 function_ref<CodeOrError(llvm::Module &, const TargetId &,
                                          const StoredPlan &)>
                     compile);

/// Has `compile` finish `module` in parts of a few kernels, in parallel. Each
/// part has a context of its own, and a number. The parts do not depend on the
/// number of threads. A module of few kernels is one part.
llvm::Expected<SmallVector<SmallVector<char, 0>>>
compileInParts(MLIRContext *threads, llvm::Module &module,
               function_ref<CodeOrError(llvm::Module &, size_t)> compile);

/// Has `context` keep its first error in `message`, and not end the process.
void recordErrors(llvm::LLVMContext &context, std::string &message);

/// Links what `module` calls of a library, to be inlined, and has all of it
/// compiled for `machine`.
llvm::Error linkLibrary(llvm::Module &module, llvm::TargetMachine &machine,
                        ArrayRef<unsigned char> bitcode);

/// Runs LLVM's middle end, and then `finish` on each function.
void optimize(
    llvm::Module &module, llvm::TargetMachine &machine,
    function_ref<void(llvm::Function &, llvm::FunctionAnalysisManager &)>
        finish);

/// Gives what replaces an instruction, built before it, or null.
using Rewrite = llvm::Value *(*)(llvm::IRBuilderBase &, llvm::Instruction &);
/// Replaces each instruction by the first of `rewrites` that applies.
void rewriteInstructions(llvm::Function &function, ArrayRef<Rewrite> rewrites);

/// Rewrites code that the middle end would optimize wrongly.
void avoidOptimizerMiscompiles(llvm::Function &function);
/// Rewrites optimized code that every back end would select wrongly.
void avoidSelectionMiscompiles(llvm::Function &function);

/// Adds constant bytes.
llvm::GlobalVariable *addData(llvm::Module &module, StringRef name,
                              StringRef bytes, unsigned addressSpace,
                              llvm::GlobalValue::LinkageTypes linkage);

/// LLVM IR, assembly, or an object file that is still to be linked. The back
/// end's passes are added to `codeGenerator`.
SmallVector<char, 0>
emitCode(llvm::Module &module, llvm::TargetMachine &machine,
         OutputFormat format,
         std::unique_ptr<llvm::legacy::PassManager> codeGenerator =
             std::make_unique<llvm::legacy::PassManager>());

} // namespace mlir::ck

#endif // CK_LIB_TARGET_LLVM_BACKEND_H
