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

#include "llvm/ADT/SetVector.h"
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

/// InstCombine takes an integer's conversion to f16 for exact if it has few
/// significant bits, however large it is, and drops it before an extension. A
/// fence keeps the two apart until the optimizer has run.
static void keepOverflowOfF16(Function &function) {
  // Any float op between them may yet be simplified away.
  SetVector<Value *> converted;
  for (Instruction &user : instructions(function))
    if (isa<SIToFPInst, UIToFPInst>(user) &&
        ComputeMaxSignificantBits(user.getOperand(0),
                                  function.getDataLayout()) >
            16 + isa<UIToFPInst>(user))
      converted.insert(&user);
  for (size_t i = 0; i < converted.size(); ++i)
    for (User *user : converted[i]->users())
      if (user->getType()->isFPOrFPVectorTy())
        converted.insert(user);
  for (Value *value : converted) {
    auto *extension = dyn_cast<FPExtInst>(value);
    if (extension && extension->getSrcTy()->getScalarType()->isHalfTy())
      extension->setOperand(
          0, IRBuilder<>(extension).CreateArithmeticFence(
                 extension->getOperand(0), extension->getSrcTy()));
  }
}

/// No back end for GPUs can emit those fences.
static Value *removeFence(IRBuilderBase &, Instruction &user) {
  return match(&user, m_Intrinsic<Intrinsic::arithmetic_fence>())
             ? user.getOperand(0)
             : nullptr;
}

void mlir::ck::avoidOptimizerMiscompiles(Function &function) {
  keepOverflowOfF16(function);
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
  rewriteInstructions(
      function, {removeFence, convertToBitByInteger, keepSelectionOfZeros});
}
