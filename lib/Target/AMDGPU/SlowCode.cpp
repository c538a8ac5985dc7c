//===- SlowCode.cpp - What the back end handles badly ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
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
static void widenDivisions(Function &function) {
  for (Instruction &op : make_early_inc_range(instructions(function))) {
    if (!op.getType()->isIntegerTy(16) ||
        !is_contained({Instruction::UDiv, Instruction::URem}, op.getOpcode()) ||
        !isa<ConstantInt>(op.getOperand(1)))
      continue;
    IRBuilder<> b(&op);
    Value *dividend = b.CreateZExt(op.getOperand(0), b.getInt32Ty());
    Value *wide = b.CreateBinOp(cast<BinaryOperator>(op).getOpcode(), dividend,
                                b.CreateZExt(op.getOperand(1), b.getInt32Ty()));
    op.replaceAllUsesWith(b.CreateTrunc(wide, op.getType()));
    op.eraseFromParent();
  }
}

void mlir::ck::avoidSlowCode(Function &function) {
  widenDivisions(function);
  shiftNibblesOut(function);
  splitLongBlocks(function);
}
