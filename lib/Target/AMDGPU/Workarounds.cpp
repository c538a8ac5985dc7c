//===- Workarounds.cpp - Faults of LLVM's back end ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Toolchain.h"

#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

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

/// Takes nibbles out of their words again. InstCombine makes vectors of them,
/// for which the back end reserves scratch memory.
static void shiftNibblesOut(Function &function) {
  using namespace PatternMatch;
  for (Instruction &user : make_early_inc_range(instructions(function))) {
    Value *words = nullptr;
    uint64_t index = 0;
    if (!user.getType()->isIntegerTy(4) ||
        !match(&user,
               m_ExtractElt(m_BitCast(m_Value(words)), m_ConstantInt(index))) ||
        !words->getType()->isVectorTy() ||
        !words->getType()->isIntOrIntVectorTy(32))
      continue;
    IRBuilder<> b(&user);
    Value *word = b.CreateExtractElement(words, index / 8);
    user.replaceAllUsesWith(
        b.CreateTrunc(b.CreateLShr(word, index % 8 * 4), user.getType()));
    RecursivelyDeleteTriviallyDeadInstructions(&user);
  }
}

/// Takes extremes of bf16 in f32. The back end cannot select those that it
/// knows to meet no NaN.
static void widenExtremes(Function &function) {
  constexpr Intrinsic::ID kExtremes[] = {Intrinsic::maximum, Intrinsic::minimum,
                                         Intrinsic::maxnum, Intrinsic::minnum};
  DenseMap<Value *, Value *> widened;
  for (Instruction &user : make_early_inc_range(instructions(function))) {
    auto *call = dyn_cast<IntrinsicInst>(&user);
    if (!call || !call->getType()->getScalarType()->isBFloatTy() ||
        !is_contained(kExtremes, call->getIntrinsicID()))
      continue;
    IRBuilder<> b(call);
    auto widen = [&](Value *operand) {
      Value *wide = widened.lookup(operand);
      return wide ? wide
                  : b.CreateFPExt(operand, operand->getType()->getWithNewType(
                                               b.getFloatTy()));
    };
    Value *lhs = widen(call->getOperand(0)), *rhs = widen(call->getOperand(1));
    Value *wide =
        b.CreateBinaryIntrinsic(call->getIntrinsicID(), lhs, rhs, call);
    Value *narrow = b.CreateFPTrunc(wide, call->getType());
    widened[narrow] = wide;
    call->replaceAllUsesWith(narrow);
    call->eraseFromParent();
  }
}

void mlir::ck::avoidBackendFaults(Function &function,
                                  FunctionAnalysisManager &analyses) {
  fenceMisselections(function,
                     analyses.getResult<UniformityInfoAnalysis>(function));
  shiftNibblesOut(function);
  widenExtremes(function);
  splitLongBlocks(function);
}
