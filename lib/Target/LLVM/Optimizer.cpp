//===- Optimizer.cpp - LLVM's optimizer, set up for kernels ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Backend.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {
/// Runs both sides of the short branches of math functions. Lanes diverge there
/// anyway, and a hundred copies of a branch in an epilogue make LLVM spill the
/// sums and take twice as long.
struct FlattenLibraryBranches : PassInfoMixin<FlattenLibraryBranches> {
  static bool isWorthHoisting(const BasicBlock &block) {
    constexpr size_t kMaxInstructions = 64;
    return block.size() <= kMaxInstructions &&
           all_of(drop_end(block), [](const Instruction &instruction) {
             return isSafeToSpeculativelyExecute(&instruction);
           });
  }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (function.hasKernelCallingConv())
      return PreservedAnalyses::all();
    for (BasicBlock &block : reverse(function)) {
      BasicBlock *before = block.getSinglePredecessor();
      if (before && block.getSingleSuccessor() && isWorthHoisting(block))
        hoistAllInstructionsInto(before, before->getTerminator(), &block);
    }
    return PreservedAnalyses::allInSet<CFGAnalyses>();
  }
};
} // namespace

void mlir::ck::optimize(
    Module &module, TargetMachine &machine,
    function_ref<void(Function &, FunctionAnalysisManager &)> finish) {
  // The kernels are unrolled and vectorized as they should be already.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = false;
  tuning.LoopVectorization = tuning.SLPVectorization = false;

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.registerScalarOptimizerLateEPCallback(
      [](FunctionPassManager &passes, OptimizationLevel) {
        passes.addPass(FlattenLibraryBranches());
      });
  for (Function &function : module)
    avoidOptimizerMiscompiles(function);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2)
      .run(module, modules);
  for (Function &function : module)
    if (!function.isDeclaration()) {
      avoidSelectionMiscompiles(function);
      finish(function, functions);
    }
}
