//===- Workarounds.cpp - Faults of ptxas ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "../LLVM/Backend.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// An optimization barrier for an i32. ptxas sees through a move, but not
/// through this permutation of two copies.
static Value *createBarrier(IRBuilderBase &b, Value *word) {
  auto *type =
      FunctionType::get(word->getType(), word->getType(), /*isVarArg=*/false);
  return b.CreateCall(InlineAsm::get(type, "prmt.b32 $0, $1, $1, 0x7610;",
                                     "=r,r",
                                     /*hasSideEffects=*/false),
                      word);
}

/// ptxas takes a magnitude for positive, although that of the least i32 is not.
static Value *hideMagnitude(IRBuilderBase &b, Instruction &user) {
  if (!user.getType()->isIntegerTy(32) ||
      !match(&user, m_Intrinsic<Intrinsic::abs>(m_Value(), m_Zero())))
    return nullptr;
  return createBarrier(b, b.Insert(user.clone()));
}

/// LLVM gives +1 for a signed i1 that becomes a bf16.
static Value *convertBitBySelection(IRBuilderBase &b, Instruction &user) {
  if (!isa<SIToFPInst>(user) || !user.getOperand(0)->getType()->isIntegerTy(1))
    return nullptr;
  return b.CreateSelect(user.getOperand(0), ConstantFP::get(user.getType(), -1),
                        ConstantFP::get(user.getType(), 0));
}

/// ptxas loses the sign of a copysign whose operands turn out equal, when it
/// merges that with a mask. LLVM simplifies the same on integers first.
static Value *copySignByBits(IRBuilderBase &b, Instruction &user) {
  Value *size = nullptr, *sign = nullptr;
  if (!user.getType()->isFloatTy() ||
      !match(&user, m_CopySign(m_Value(size), m_Value(sign))))
    return nullptr;
  // Only a value that is made from bits can turn out so.
  if (isa<BinaryOperator>(size))
    return nullptr;
  size = b.CreateBitCast(size, b.getInt32Ty());
  Value *differences = b.CreateXor(size, b.CreateBitCast(sign, b.getInt32Ty()));
  return b.CreateBitCast(b.CreateXor(size, b.CreateAnd(differences, 1u << 31)),
                         user.getType());
}

/// Of two f64 with the same constant low word, ptxas may convert one and use it
/// for both. Each gets a low word of its own, from its high one.
static Value *keepDoublesApart(IRBuilderBase &b, Instruction &user) {
  if (!isa<BitCastInst>(user) || !user.getType()->isDoubleTy() ||
      !user.getOperand(0)->getType()->isIntegerTy())
    return nullptr;
  Value *bits = user.getOperand(0);
  if (!computeKnownBits(bits, user.getDataLayout()).trunc(32).isConstant())
    return nullptr;
  Value *high = b.CreateTrunc(b.CreateLShr(bits, 32), b.getInt32Ty());
  Value *zero = b.CreateXor(createBarrier(b, high), high);
  return b.CreateBitCast(b.CreateXor(bits, b.CreateZExt(zero, bits->getType())),
                         user.getType());
}

/// An unsigned conversion of a sign-extended field becomes a signed conversion
/// of the field.
static Value *keepConversionUnsigned(IRBuilderBase &b, Instruction &user) {
  if (!isa<UIToFPInst>(user) || user.hasNonNeg())
    return nullptr;
  Value *source = user.getOperand(0);
  const DataLayout &layout = user.getDataLayout();
  if (!source->getType()->isIntegerTy() ||
      source->getType()->getIntegerBitWidth() > 32 ||
      ComputeNumSignBits(source, layout) == 1 ||
      isKnownNonNegative(source, layout))
    return nullptr;
  return b.CreateUIToFP(createBarrier(b, b.CreateZExt(source, b.getInt32Ty())),
                        user.getType());
}

/// Two narrowings to 16 bits become one packed instruction, which loses a mask
/// that follows the first, and may be placed before the wait for a wgmma. The
/// upper half of one that is packed already is left alone.
static Value *narrowPacked(IRBuilderBase &b, Instruction &user) {
  auto readsBits = [](User *reader) {
    return isa<BitCastInst>(reader) ||
           match(reader, m_CombineOr(m_FAbs(m_Value()),
                                     m_CopySign(m_Value(), m_Value())));
  };
  if (!isa<FPTruncInst>(user) || !user.getType()->is16bitFPTy() ||
      !user.getOperand(0)->getType()->isFloatTy() ||
      none_of(user.users(), readsBits))
    return nullptr;
  Value *pair = b.CreateIntrinsic(user.getType()->isHalfTy()
                                      ? Intrinsic::nvvm_ff2f16x2_rn
                                      : Intrinsic::nvvm_ff2bf16x2_rn,
                                  {user.getOperand(0), user.getOperand(0)});
  return b.CreateExtractElement(pair, 1);
}

/// `minnum(x, 1)` and a maximum with 0 after it become a saturation, which
/// gives 0 for NaN. In the other order that is right.
static Value *keepNanFromSaturation(IRBuilderBase &b, Instruction &user) {
  Value *x = nullptr, *one = nullptr;
  if (!match(&user, m_FMinNum(m_Value(x), m_Value(one, m_FPOne()))))
    return nullptr;
  return b.CreateSelect(b.CreateFCmpUNO(x, x), one, b.Insert(user.clone()));
}

void mlir::ck::avoidPtxasMiscompiles(Function &function) {
  rewriteInstructions(function,
                      {hideMagnitude, convertBitBySelection, copySignByBits,
                       keepDoublesApart, keepConversionUnsigned, narrowPacked,
                       keepNanFromSaturation});
}
