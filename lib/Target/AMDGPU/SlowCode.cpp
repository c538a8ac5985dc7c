//===- SlowCode.cpp - What the back end handles badly ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "../LLVM/Backend.h"
#include "Workarounds.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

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

/// Divides indices in 32 bits again. The optimizer narrows those that it knows
/// to be small, and a division of 16 bits takes twice the instructions.
static Value *widenDivision(IRBuilderBase &b, Instruction &op) {
  if (!op.getType()->isIntegerTy(16) ||
      !is_contained({Instruction::UDiv, Instruction::URem}, op.getOpcode()) ||
      !isa<ConstantInt>(op.getOperand(1)))
    return nullptr;
  Value *dividend = b.CreateZExt(op.getOperand(0), b.getInt32Ty());
  Value *wide = b.CreateBinOp(cast<BinaryOperator>(op).getOpcode(), dividend,
                              b.CreateZExt(op.getOperand(1), b.getInt32Ty()));
  return b.CreateTrunc(wide, op.getType());
}

/// Whether `value` can be NaN only with a low half of zeros, as that of a bf16
/// and the hardware's own have.
static bool hasOnlyShortNans(Value *value, int depth = 4) {
  using namespace PatternMatch;
  Value *x = nullptr, *y = nullptr;
  if (isa<UIToFPInst, SIToFPInst>(value) || match(value, m_NonNaN()) ||
      match(value, m_BitCast(m_CombineOr(
                       m_Shl(m_Value(), m_SpecificInt(16)),
                       m_And(m_Value(), m_SpecificInt(0xFFFF0000))))))
    return true;
  if (match(value, m_FPExt(m_Value(x))))
    return x->getType()->isBFloatTy();
  return depth > 0 &&
         match(value,
               m_CombineOr(m_FMul(m_Value(x), m_Value(y)),
                           m_CombineOr(m_FAdd(m_Value(x), m_Value(y)),
                                       m_FSub(m_Value(x), m_Value(y))))) &&
         hasOnlyShortNans(x, depth - 1) && hasOnlyShortNans(y, depth - 1);
}

static Value *roundToBf16ByBits(IRBuilderBase &b, Instruction &op) {
  if (!isa<FPTruncInst>(op) || !op.getType()->isBFloatTy() ||
      !op.getOperand(0)->getType()->isFloatTy() ||
      !hasOnlyShortNans(op.getOperand(0)))
    return nullptr;
  Value *bits = b.CreateBitCast(op.getOperand(0), b.getInt32Ty());
  Value *isOdd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  Value *rounded = b.CreateAdd(b.CreateAdd(bits, isOdd), b.getInt32(0x7FFF));
  return b.CreateBitCast(
      b.CreateTrunc(b.CreateLShr(rounded, 16), b.getInt16Ty()), op.getType());
}

void mlir::ck::roundToBf16Cheaply(Function &function) {
  rewriteInstructions(function, {roundToBf16ByBits});
}

/// A WMMA takes its scales from the first 256 registers, and a scale that waits
/// for long is spilled when large factors fill those. A move lets it wait in
/// any other.
static void moveCarriedScales(Function &function) {
  using namespace PatternMatch;
  constexpr unsigned kSameLanes = 0xE4, kAll = 0xF, kLargeFactorBits = 512;
  for (BasicBlock &block : function) {
    DenseMap<Value *, Value *> moved;
    for (Instruction &wmma : block) {
      if (!match(&wmma,
                 m_Intrinsic<
                     Intrinsic::amdgcn_wmma_scale_f32_16x16x128_f8f6f4>()) ||
          wmma.getOperand(1)->getType()->getPrimitiveSizeInBits() <
              kLargeFactorBits)
        continue;
      for (unsigned operand : {8, 11}) {
        Value *scale = wmma.getOperand(operand);
        if (!isa<PHINode>(scale))
          continue;
        IRBuilder<> b(&wmma);
        Value *&copy = moved[scale];
        if (!copy)
          copy = b.CreateIntrinsic(scale->getType(), Intrinsic::amdgcn_mov_dpp,
                                   {scale, b.getInt32(kSameLanes),
                                    b.getInt32(kAll), b.getInt32(kAll),
                                    b.getTrue()});
        wmma.setOperand(operand, copy);
      }
    }
  }
}

/// The back end copies a loop's accumulators out of their AGPRs within the
/// loop, and spills if much else is live there. This keeps them until the exit.
static void keepAgprsUntilExit(Function &function) {
  if (function.getFnAttributeAsParsedInteger("amdgpu-agpr-alloc") == 0)
    return;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    auto isMfma = [](const Value *value) {
      auto *call = dyn_cast<IntrinsicInst>(value);
      return call && call->getCalledFunction()->getName().starts_with(
                         "llvm.amdgcn.mfma");
    };
    if (!loop->isInnermost() || !loop->getExitBlock())
      continue;
    formDedicatedExitBlocks(loop, &dominators, &loops, nullptr,
                            /*PreserveLCSSA=*/false);
    formLCSSA(*loop, dominators, &loops, nullptr);
    BasicBlock *exit = loop->getExitBlock();
    IRBuilder<> b(exit, exit->getFirstNonPHIIt());
    for (PHINode &phi : exit->phis()) {
      if (!all_of(phi.incoming_values(), isMfma))
        continue;
      auto *type =
          FunctionType::get(phi.getType(), phi.getType(), /*isVarArg=*/false);
      CallInst *kept = b.CreateCall(
          InlineAsm::get(type, "", "=a,0", /*hasSideEffects=*/false), &phi);
      phi.replaceUsesWithIf(kept,
                            [&](Use &use) { return use.getUser() != kept; });
    }
  }
}

void mlir::ck::avoidSlowCode(Function &function) {
  keepAgprsUntilExit(function);
  moveCarriedScales(function);
  rewriteInstructions(function, {widenDivision});
  shiftNibblesOut(function);
  splitLongBlocks(function);
}
