//===- Miscompiles.cpp - Faults on every target ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/llvm-faults.md lists them, and test/LLVM has a reproducer for each.
//
//===----------------------------------------------------------------------===//

#include "Backend.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

void mlir::ck::rewriteInstructions(Function &function,
                                   ArrayRef<Rewrite> rewrites) {
  for (Instruction &user : make_early_inc_range(instructions(function))) {
    IRBuilder<> b(&user);
    for (Rewrite rewrite : rewrites) {
      if (llvm::Value *replacement = rewrite(b, user)) {
        user.replaceAllUsesWith(replacement);
        user.eraseFromParent();
        break;
      }
    }
  }
}

static Value *extendBf16ByShift(IRBuilderBase &b, Instruction &user) {
  if (!isa<FPExtInst>(user) || !user.getOperand(0)->getType()->isBFloatTy())
    return nullptr;
  Value *bits = b.CreateZExt(
      b.CreateBitCast(user.getOperand(0), b.getInt16Ty()), b.getInt32Ty());
  return b.CreateFPExt(b.CreateBitCast(b.CreateShl(bits, 16), b.getFloatTy()),
                       user.getType());
}

void mlir::ck::avoidOptimizerMiscompiles(Function &function) {
  // InstCombine computes in f16 what comes from bf16 and goes to f16, since
  // bf16 has fewer digits. It cannot tell that a shifted integer was a bf16.
  if (any_of(instructions(function), [](Instruction &user) {
        return isa<FPTruncInst>(user) && user.getType()->isHalfTy();
      }))
    rewriteInstructions(function, extendBf16ByShift);
}

/// A float becomes an i1 by a comparison, which does not truncate.
static Value *convertToBitByInteger(IRBuilderBase &b, Instruction &user) {
  if (!isa<FPToSIInst, FPToUIInst>(user) || !user.getType()->isIntegerTy(1))
    return nullptr;
  return b.CreateTrunc(b.CreateFPToSI(user.getOperand(0), b.getInt32Ty()),
                       user.getType());
}

/// `x < y ? x : y` becomes a minimum, which prefers -0 to +0 where the
/// selection takes y. A frozen condition is no comparison to that pattern.
static Value *keepSelectionOfZeros(IRBuilderBase &b, Instruction &user) {
  if (!isa<SelectInst>(user) || !user.getType()->isFPOrFPVectorTy() ||
      user.hasNoSignedZeros())
    return nullptr;
  Value *x = nullptr, *y = nullptr;
  SelectPatternFlavor flavor = matchSelectPattern(&user, x, y).Flavor;
  if (flavor != SPF_FMINNUM && flavor != SPF_FMAXNUM)
    return nullptr;
  if (match(x, m_NonZeroFP()) || match(y, m_NonZeroFP()))
    return nullptr;
  return b.CreateSelectFMF(b.CreateFreeze(user.getOperand(0)),
                           user.getOperand(1), user.getOperand(2), &user);
}

void mlir::ck::avoidSelectionMiscompiles(Function &function) {
  rewriteInstructions(function, {convertToBitByInteger, keepSelectionOfZeros});
}
