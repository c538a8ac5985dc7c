//===- SlowCode.cpp - Code that LLVM selects poorly -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "../LLVM/Backend.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// If `value` is 0 where some float is NaN, makes it what it is elsewhere, and
/// returns that float.
static Value *skipNanGuard(Value *&value) {
  Value *tested = nullptr, *other = nullptr;
  auto isNan =
      m_SpecificFCmp(FCmpInst::FCMP_UNO, m_Value(tested), m_AnyZeroFP());
  auto isNumber =
      m_SpecificFCmp(FCmpInst::FCMP_ORD, m_Value(tested), m_AnyZeroFP());
  if (!match(value, m_Select(isNan, m_AnyZeroFP(), m_Value(other))) &&
      !match(value, m_Select(isNumber, m_Value(other), m_AnyZeroFP())))
    return nullptr;
  value = other;
  return tested;
}

static Value *callAssembly(IRBuilderBase &b, const Twine &text,
                           StringRef constraints, ArrayRef<Value *> operands) {
  auto *type = FunctionType::get(
      b.getInt32Ty(), map_to_vector(operands, std::mem_fn(&Value::getType)),
      /*isVarArg=*/false);
  CallInst *call = b.CreateCall(
      InlineAsm::get(type, text.str(), constraints, /*hasSideEffects=*/false),
      operands);
  call->setDoesNotAccessMemory();
  return call;
}

namespace {
/// A byte that is an f32 rounded and clamped, or 0 if that is NaN.
struct Saturation {
  static std::optional<Saturation> get(Value *byte);

  Value *real;
  /// PTX's names of the rounding and of the byte's type.
  StringRef rounding, type;
};
} // namespace

std::optional<Saturation> Saturation::get(Value *byte) {
  Value *x = nullptr;
  if (!byte->getType()->isIntegerTy(8) ||
      !match(byte, m_TruncOrSelf(m_FPToSI(m_Value(x)))) ||
      !x->getType()->isFloatTy())
    return std::nullopt;
  Value *tested = skipNanGuard(x);
  const APFloat *low = nullptr, *high = nullptr;
  if (!match(x,
             m_FMinNum(m_FMaxNum(m_Value(x), m_APFloat(low)), m_APFloat(high))))
    return std::nullopt;
  bool isSigned =
      low->isExactlyValue(INT8_MIN) && high->isExactlyValue(INT8_MAX);
  bool rounds = match(x, m_Intrinsic<Intrinsic::roundeven>(m_Value(x)));
  // LLVM may have moved the guard past the clamp.
  if (!tested)
    tested = skipNanGuard(x);
  if (tested != x ||
      (!isSigned && !(low->isZero() && high->isExactlyValue(UINT8_MAX))))
    return std::nullopt;
  return Saturation{x, rounds ? "rni" : "rzi", isSigned ? "s8" : "u8"};
}

/// ptxas makes one instruction of this. Apart, each saturation is six, two of
/// them at an eighth of the full rate.
static Value *saturate(IRBuilderBase &b, Saturation low, Saturation high) {
  return callAssembly(b,
                      "{ .reg .s32 x, y; cvt." + low.rounding +
                          ".s32.f32 x, $1; cvt." + high.rounding +
                          ".s32.f32 y, $2; cvt.pack.sat." + low.type +
                          ".s32.b32 $0, y, x, 0; }",
                      "=r,f,f", {low.real, high.real});
}

static Value *saturatePair(IRBuilderBase &b, Instruction &user) {
  Value *first = nullptr, *second = nullptr;
  if (user.getType() != FixedVectorType::get(b.getInt8Ty(), 2) ||
      !match(&user,
             m_InsertElt(m_InsertElt(m_Value(), m_Value(first), m_Zero()),
                         m_Value(second), m_One())))
    return nullptr;
  auto low = Saturation::get(first), high = Saturation::get(second);
  if (!low || !high || low->type != high->type)
    return nullptr;
  return b.CreateBitCast(
      b.CreateTrunc(saturate(b, *low, *high), b.getInt16Ty()), user.getType());
}

static Value *saturateOne(IRBuilderBase &b, Instruction &user) {
  auto own = Saturation::get(&user);
  return own ? b.CreateTrunc(saturate(b, *own, *own), user.getType()) : nullptr;
}

/// Integers become the fractions of two floats by a mask and an exponent. ptxas
/// merges those only if it has both constants in one instruction.
static Value *mergeMaskAndExponent(IRBuilderBase &b, Instruction &user) {
  Value *word = nullptr;
  ConstantInt *mask = nullptr, *exponents = nullptr;
  if (!user.getType()->isIntegerTy(32) || !user.hasOneUse() ||
      !user.user_back()->getType()->isVectorTy() ||
      !match(&user, m_Or(m_OneUse(m_And(m_Value(word), m_ConstantInt(mask))),
                         m_ConstantInt(exponents))))
    return nullptr;
  return callAssembly(b, "lop3.b32 $0, $1, $2, $3, 0xEA;", "=r,r,r,r",
                      {word, mask, exponents});
}

/// One f32 becomes a bf16 at a quarter of the rate at which two do. With a zero
/// below it, the result is also the widened value.
static Value *roundBesideZero(IRBuilderBase &b, Value *narrow) {
  Value *x = nullptr;
  if (!narrow->getType()->isBFloatTy() ||
      !match(narrow, m_FPTrunc(m_Value(x))) || !x->getType()->isFloatTy())
    return nullptr;
  return b.CreateIntrinsic(Intrinsic::nvvm_ff2bf16x2_rn,
                           {x, ConstantFP::getZero(x->getType())});
}

static Value *roundAndWiden(IRBuilderBase &b, Instruction &user) {
  Value *pair = isa<FPExtInst>(user) && user.getType()->isFloatTy()
                    ? roundBesideZero(b, user.getOperand(0))
                    : nullptr;
  return pair ? b.CreateBitCast(pair, user.getType()) : nullptr;
}

/// LLVM itself rounds the elements of a vector in pairs.
static Value *roundScalar(IRBuilderBase &b, Instruction &user) {
  Value *pair = all_of(user.users(), IsaPred<InsertElementInst>)
                    ? nullptr
                    : roundBesideZero(b, &user);
  return pair ? b.CreateExtractElement(pair, 1) : nullptr;
}

void mlir::ck::avoidSlowPtx(Function &function) {
  rewriteInstructions(function,
                      {saturatePair, mergeMaskAndExponent, roundAndWiden});
  rewriteInstructions(function, {saturateOne, roundScalar});
}
