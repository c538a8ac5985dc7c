//===- Optimizer.cpp - LLVM's optimizer, set up for kernels ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"
#include "llvm/Analysis/UniformityAnalysis.h"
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

/// Makes the value of `use` opaque to instruction selection, in a vector
/// register. The back end cannot emit `llvm.arithmetic.fence`.
static void fence(Use &use) {
  auto *type = llvm::FunctionType::get(use->getType(), use->getType(),
                                       /*isVarArg=*/false);
  InlineAsm *nothing =
      InlineAsm::get(type, "", "=v,0", /*hasSideEffects=*/false);
  use.set(CallInst::Create(nothing, use.get(), "",
                           cast<Instruction>(use.getUser())->getIterator()));
}

/// Breaks up the pairs of instructions that LLVM 22 selects wrongly as one.
static void fenceMisselections(Function &function,
                               const UniformityInfo &uniformity) {
  using namespace PatternMatch;
  SmallVector<Use *> fences;
  for (Instruction &user : instructions(function)) {
    // v_fma_mix adds +0 to the product, which loses the sign of a zero.
    if (user.getType()->isHalfTy() &&
        match(&user, m_FPTrunc(m_FMul(m_Value(), m_Value()))))
      fences.push_back(&user.getOperandUse(0));

    // s_lshl1_add_u32 to s_lshl4_add_u32 take the first lane's addend for all.
    if (!user.getType()->isIntegerTy(32) ||
        !match(&user, m_AddLike(m_Value(), m_Value())) ||
        uniformity.isUniform(&user))
      continue;
    for (Use &use : user.operands())
      if (match(use.get(),
                m_Shl(m_Value(),
                      m_SpecificInt_ICMP(ICmpInst::ICMP_ULE, APInt(32, 4)))) &&
          !uniformity.isDivergentUse(use))
        fences.push_back(&use);
  }
  for (Use *use : fences)
    fence(*use);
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
    if (function.isDeclaration())
      continue;
    fenceMisselections(function,
                       functions.getResult<UniformityInfoAnalysis>(function));
    splitLongBlocks(function);
  }
}
