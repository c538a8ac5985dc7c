//===- Optimizer.cpp - LLVM's optimizer, set up for kernels ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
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
    if (function.getCallingConv() == CallingConv::AMDGPU_KERNEL)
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

/// Cuts long epilogues into blocks. CodeGenPrepare walks a whole block for each
/// negation in it, and joins the blocks again afterwards.
static void splitLongBlocks(Function &function) {
  constexpr unsigned kLength = 512;
  for (BasicBlock &block : function) {
    BasicBlock::iterator first = block.getFirstNonPHIIt();
    if (!is_contained(successors(&block), &block) &&
        hasNItemsOrMore(make_range(first, block.end()), 2 * kLength))
      block.splitBasicBlock(std::next(first, kLength));
  }
}

/// Keeps a product apart from its rounding to f16. LLVM would select both as
/// one FMA that adds +0, which loses the sign of a zero.
static void fenceNarrowedProducts(Function &function) {
  using namespace PatternMatch;
  for (Instruction &cast : instructions(function)) {
    if (!cast.getType()->isHalfTy() ||
        !match(&cast, m_FPTrunc(m_FMul(m_Value(), m_Value()))))
      continue;
    Value *product = cast.getOperand(0);
    // The back end cannot emit `llvm.arithmetic.fence`.
    auto *type = llvm::FunctionType::get(product->getType(), product->getType(),
                                         /*isVarArg=*/false);
    InlineAsm *fence =
        InlineAsm::get(type, "", "=v,0", /*hasSideEffects=*/false);
    cast.setOperand(0,
                    CallInst::Create(fence, product, "", cast.getIterator()));
  }
}

void mlir::ck::optimize(Module &module, TargetMachine &machine) {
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
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2)
      .run(module, modules);
  for (Function &function : module) {
    fenceNarrowedProducts(function);
    splitLongBlocks(function);
  }
}
