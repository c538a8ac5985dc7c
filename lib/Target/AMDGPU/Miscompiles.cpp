//===- Miscompiles.cpp - Faults of instruction selection ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Most faults take several operations for one instruction that is not quite the
// same. An optimization barrier between them keeps the pattern from matching.
//
//===----------------------------------------------------------------------===//

#include "../LLVM/Backend.h"
#include "Workarounds.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/UniformityAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {
/// Finds the uses to hide while the analyses still hold, and then hides them.
class Barriers {
public:
  Barriers(Function &function, FunctionAnalysisManager &analyses)
      : uniformity(analyses.getResult<UniformityInfoAnalysis>(function)),
        query(function.getDataLayout(),
              &analyses.getResult<DominatorTreeAnalysis>(function),
              &analyses.getResult<AssumptionAnalysis>(function)) {}

  void hide(Use &use) {
    uses.try_emplace(&use, uniformity.isDivergentUse(use));
  }
  void hideInVectorRegister(Use &use) { uses[&use] = true; }
  void insertAll();

  /// How many bits operand `index` needs, with its sign if `isSigned`.
  unsigned countBits(Instruction &user, unsigned index, bool isSigned) const {
    Value *value = user.getOperand(index);
    if (isSigned)
      return ComputeMaxSignificantBits(value, query.DL, query.AC, &user,
                                       query.DT);
    return getKnownBits(user.getOperandUse(index)).countMaxActiveBits();
  }
  KnownBits getKnownBits(const Use &use) const {
    return computeKnownBits(
        use, query.getWithInstruction(cast<Instruction>(use.getUser())));
  }

  const UniformityInfo &uniformity;

private:
  SimplifyQuery query;
  /// Whether each goes to a vector register.
  MapVector<Use *, bool> uses;
};
} // namespace

/// Passes `value` through empty assembly, as the back end cannot emit
/// `llvm.arithmetic.fence`.
static Value *createBarrier(IRBuilder<> &b, Value *value, bool isDivergent) {
  Type *type = value->getType();
  unsigned width = type->getPrimitiveSizeInBits();
  Type *word = b.getInt32Ty(), *bits = b.getIntNTy(width);
  Type *padded = b.getIntNTy(alignTo(width, 32));
  // A 64-bit constant would get a move that cannot hold it.
  Value *words =
      b.CreateBitCast(b.CreateZExt(b.CreateBitCast(value, bits), padded),
                      FixedVectorType::get(word, divideCeil(width, 32)));
  Value *hidden = PoisonValue::get(words->getType());
  InlineAsm *nothing =
      InlineAsm::get(FunctionType::get(word, word, /*isVarArg=*/false), "",
                     isDivergent ? "=v,0" : "=s,0", /*hasSideEffects=*/false);
  for (unsigned i : seq(divideCeil(width, 32))) {
    Value *part = b.CreateExtractElement(words, i);
    if (!isDivergent && !isa<Constant>(part))
      part = b.CreateIntrinsic(word, Intrinsic::amdgcn_readfirstlane, part);
    CallInst *call = b.CreateCall(nothing, part);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(Attribute::WillReturn);
    hidden = b.CreateInsertElement(hidden, call, i);
  }
  return b.CreateBitCast(b.CreateTrunc(b.CreateBitCast(hidden, padded), bits),
                         type);
}

void Barriers::insertAll() {
  DenseMap<Value *, Value *> constants;
  for (auto [use, isDivergent] : uses) {
    auto *user = cast<Instruction>(use->getUser());
    if (!isa<Constant>(use->get())) {
      IRBuilder<> b(user);
      use->set(createBarrier(b, *use, isDivergent));
      continue;
    }
    Value *&hidden = constants[*use];
    if (!hidden) {
      IRBuilder<> b(
          &*user->getFunction()->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      hidden = createBarrier(b, *use, /*isDivergent=*/false);
    }
    use->set(hidden);
  }
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// v_fma_mix adds +0 to the product, which loses the sign of a zero. A division
/// by a constant may still become a product.
static void keepProductFromMix(Instruction &user, Barriers &barriers) {
  auto product = m_CombineOr(m_FMul(m_Value(), m_Value()),
                             m_FDiv(m_Value(), m_Constant()));
  if (user.getType()->isHalfTy() &&
      match(&user, m_FPTrunc(m_CombineOr(product, m_FNeg(product)))))
    barriers.hideInVectorRegister(user.getOperandUse(0));
}

/// A copysign of 16 bits looks through the conversion of its sign. It then
/// takes the wrong half of an f32 on gfx11, and cannot be selected for bf16 and
/// f16. A narrowing moves into a copysign, and `round` expands to one.
static void keepSignConverted(Instruction &user, Barriers &barriers) {
  if (!user.getType()->is16bitFPTy())
    return;
  if (match(&user, m_CopySign(m_Value(), m_Unless(m_Constant()))))
    barriers.hide(user.getOperandUse(1));
  else if (match(&user, m_CombineOr(m_FPTrunc(m_CopySign(m_Value(), m_Value())),
                                    m_Intrinsic<Intrinsic::round>())))
    barriers.hide(user.getOperandUse(0));
}

/// v_rcp_f16 is taken as exact, but may be off by 0.51 units.
static void keepDivisionFromReciprocal(Instruction &user, Barriers &barriers) {
  if (user.getType()->isHalfTy() &&
      match(&user, m_FDiv(m_CombineOr(m_SpecificFP(1), m_SpecificFP(-1)),
                          m_Value())) &&
      !user.hasApproxFunc())
    barriers.hide(user.getOperandUse(0));
}

/// So is v_sqrt_f16. An f32 has enough digits to round the root twice.
static Value *widenSquareRoot(IRBuilderBase &b, Instruction &user) {
  if (!user.getType()->isHalfTy() || !match(&user, m_Sqrt(m_Value())) ||
      user.hasApproxFunc())
    return nullptr;
  Value *wide = b.CreateFPExt(user.getOperand(0), b.getFloatTy());
  return b.CreateFPTrunc(b.CreateUnaryIntrinsic(Intrinsic::sqrt, wide),
                         user.getType());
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

/// The fraction `minnum(x - floor(x), the greatest below 1)` becomes v_fract,
/// which gives NaN for an infinity.
static void keepFractionApart(Instruction &user, Barriers &barriers) {
  Value *x = nullptr;
  if (match(&user, m_FMinNum(m_FSub(m_Value(x), m_Intrinsic<Intrinsic::floor>(
                                                    m_Deferred(x))),
                             m_Constant())))
    barriers.hide(user.getOperandUse(1));
}

/// +0 - x becomes the source modifier -x, which is -0 where x is +0.
static void keepSubtractionFromZero(Instruction &user, Barriers &barriers) {
  if (match(&user, m_FSub(m_PosZeroFP(), m_Value())))
    barriers.hide(user.getOperandUse(0));
}

/// `x one K ? y : K` gives x in place of K, even if x is NaN.
static void keepSelectedConstant(Instruction &user, Barriers &barriers) {
  CmpPredicate predicate;
  const APFloat *constant = nullptr;
  if (match(&user, m_FCmp(predicate, m_Value(), m_APFloat(constant))) &&
      (predicate == FCmpInst::FCMP_ONE || predicate == FCmpInst::FCMP_UEQ) &&
      constant->isNormal())
    barriers.hide(user.getOperandUse(1));
}

/// The median of three by minnum and maxnum becomes v_med3 as soon as one of
/// the three is no NaN, but v_med3 gives the least if any is.
static void keepMedianApart(Instruction &user, Barriers &barriers) {
  auto isExtreme = [](Value *value) {
    return match(value, m_CombineOr(m_FMinNum(m_Value(), m_Value()),
                                    m_FMaxNum(m_Value(), m_Value())));
  };
  if (!isExtreme(&user) || !isExtreme(user.getOperand(0)) ||
      !isExtreme(user.getOperand(1)))
    return;
  auto getKind = [](Value *value) {
    return cast<IntrinsicInst>(value)->getIntrinsicID();
  };
  if (getKind(user.getOperand(0)) != getKind(&user) &&
      getKind(user.getOperand(1)) != getKind(&user))
    barriers.hide(user.getOperandUse(0));
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

/// s_lshl1_add_u32 to s_lshl4_add_u32 take the first lane's addend for all.
static void keepShiftFromScalarAdd(Instruction &user, Barriers &barriers) {
  if (!user.getType()->isIntegerTy(32) ||
      !match(&user, m_AddLike(m_Value(), m_Value())) ||
      barriers.uniformity.isUniform(&user))
    return;
  for (Use &use : user.operands())
    if (match(use.get(), m_Shl(m_Value(), m_SpecificInt_ICMP(ICmpInst::ICMP_ULE,
                                                             APInt(32, 4)))) &&
        !barriers.uniformity.isDivergentUse(use))
      barriers.hideInVectorRegister(use);
}

/// Whether `type` takes two registers.
static bool isWideInteger(Type *type) {
  return type->isIntegerTy() && type->getIntegerBitWidth() > 32;
}

/// A wide product of 24-bit factors loses their masks, and an addition after it
/// then becomes v_mad_u64_u32, which reads all 32 bits.
static void keepProductFromWideAdd(Instruction &user, Barriers &barriers) {
  if (!match(&user, m_Mul(m_Value(), m_Value())) ||
      !isWideInteger(user.getType()))
    return;
  auto hasShortFactors = [&](bool isSigned) {
    return barriers.countBits(user, 0, isSigned) <= 24 &&
           barriers.countBits(user, 1, isSigned) <= 24;
  };
  if (!barriers.uniformity.isUniform(&user) &&
      (hasShortFactors(false) || hasShortFactors(true)))
    for (Use &use : user.uses())
      if (!isa<PHINode>(use.getUser()))
        barriers.hide(use);
}

/// Hides each sign extension that `use` takes bytes from.
static void hideSignBytes(Use &use, unsigned depth, Barriers &barriers) {
  constexpr unsigned kMaxDepth = 8;
  auto *source = dyn_cast<Instruction>(use.get());
  if (!source || depth == kMaxDepth)
    return;
  if (match(source, m_CombineOr(m_SExt(m_Value()),
                                m_CombineOr(m_AShr(m_Value(), m_Constant()),
                                            m_SDiv(m_Value(), m_Power2())))))
    barriers.hide(use);
  else if (isa<ZExtInst, TruncInst, FreezeInst>(source) ||
           match(source, m_BSwap(m_Value())) ||
           match(source, m_CombineOr(m_LogicalShift(m_Value(), m_Constant()),
                                     m_And(m_Value(), m_Constant()))))
    hideSignBytes(source->getOperandUse(0), depth + 1, barriers);
}

/// Bytes that are joined become v_perm_b32, but the bytes that an arithmetic
/// shift fills with the sign are taken for zeros, or for those of the next
/// word.
static void keepSignsFromPermute(Instruction &user, Barriers &barriers) {
  if (!user.getType()->isIntegerTy() || user.getType()->isIntegerTy(1) ||
      barriers.uniformity.isUniform(&user))
    return;
  if (match(
          &user,
          m_CombineOr(m_Or(m_Value(), m_Value()),
                      m_CombineOr(m_FShl(m_Value(), m_Value(), m_Constant()),
                                  m_FShr(m_Value(), m_Value(), m_Constant())))))
    for (unsigned operand : {0, 1})
      hideSignBytes(user.getOperandUse(operand), 0, barriers);
}

static bool isVariableDivision(Instruction &user) {
  return user.isIntDivRem() && user.getType()->isIntegerTy() &&
         !isa<Constant>(user.getOperand(1));
}

static bool isSignedDivision(Instruction &user) {
  return user.getOpcode() == Instruction::SDiv ||
         user.getOpcode() == Instruction::SRem;
}

/// A division of up to 24 bits is done in f32, whose quotient can be too large
/// from 23 bits on. A signed one is cut to its operands' width, which the least
/// number over -1 exceeds. A dividend that seems long gets the exact sequence.
static void keepDivisionFromFloats(Instruction &user, Barriers &barriers) {
  constexpr unsigned kExactBits = 22;
  if (!isVariableDivision(user))
    return;
  bool isSigned = isSignedDivision(user);
  bool mayGrow = user.getOpcode() == Instruction::SDiv &&
                 none_of(user.operands(), [&](const Use &use) {
                   return barriers.getKnownBits(use).isNonNegative();
                 });
  if (mayGrow || barriers.countBits(user, 0, isSigned) > kExactBits + isSigned)
    barriers.hide(user.getOperandUse(0));
}

/// Gives a division of 23 or 24 bits the type in which a barrier hides that.
static Value *widenDivision(IRBuilderBase &b, Instruction &user) {
  if (!isVariableDivision(user) ||
      !is_contained({23u, 24u}, user.getType()->getIntegerBitWidth()))
    return nullptr;
  auto widen = [&](unsigned index) {
    return b.CreateIntCast(user.getOperand(index), b.getInt32Ty(),
                           isSignedDivision(user));
  };
  Value *x = widen(0), *y = widen(1);
  return b.CreateTrunc(
      b.CreateBinOp(cast<BinaryOperator>(user).getOpcode(), x, y),
      user.getType());
}

/// Folding `or` with a word of ones keeps the wrong operand, where that word is
/// half of a wider value and so unknown until after selection. On gfx1250 so is
/// half of a constant.
static void keepOnesFromFolding(Instruction &user, Barriers &barriers) {
  if (!isWideInteger(user.getType()) ||
      !match(&user, m_Or(m_Value(), m_Value())))
    return;
  for (Use &use : user.operands()) {
    APInt ones = barriers.getKnownBits(use).One;
    if (ones.countr_one() >= 32 || ones.countl_one() >= ones.getBitWidth() - 32)
      barriers.hide(use);
  }
}

/// An addition of 0 with carry absorbs the addition before it, and so gives out
/// the wrong carry. That is the upper half of a wide sum with a short operand.
static void keepCarryApart(Instruction &user, Barriers &barriers) {
  auto isCarryTest = [&](User *test) {
    return isa<ICmpInst>(test) && any_of(test->operands(), [&](Value *operand) {
             return is_contained(user.operands(), operand);
           });
  };
  bool givesCarry =
      isa<BinaryOpIntrinsic>(user) ||
      (is_contained({Instruction::Add, Instruction::Sub}, user.getOpcode()) &&
       any_of(user.users(), isCarryTest));
  if (!givesCarry || !isWideInteger(user.getOperand(0)->getType()))
    return;
  for (unsigned index : {0, 1})
    if (barriers.countBits(user, index, /*isSigned=*/false) <= 32)
      barriers.hide(user.getOperandUse(1 - index));
}

/// `x == 0 ? -1 : ctlz(x)` becomes v_ffbh_u32, which counts the zeros that
/// widen a short `x` too.
static void keepShortCountFromSelection(Instruction &user, Barriers &barriers) {
  if (match(&user, m_Intrinsic<Intrinsic::ctlz>()) &&
      user.getType()->getScalarSizeInBits() < 32)
    barriers.hide(user.getOperandUse(0));
}

/// A WMMA's scales may be put in an SGPR, of which gfx1250 reads only the
/// lowest byte, or become the inline constant 0, which it takes for 1.0.
static void keepScalesFromScalars(Instruction &user, Barriers &barriers) {
  if (match(&user,
            m_Intrinsic<Intrinsic::amdgcn_wmma_scale_f32_16x16x128_f8f6f4>()))
    for (unsigned scales : {8, 11})
      if (!barriers.uniformity.isDivergentUse(user.getOperandUse(scales)))
        barriers.hideInVectorRegister(user.getOperandUse(scales));
}

/// Sums of products of bytes become v_dot4 with the wrong bytes. That needs the
/// unsigned instruction and a signed one, and a kernel never multiplies with
/// both, so it is told that the chip lacks the other.
static void keepSumsFromDot(Function &function) {
  bool needsUnsigned = any_of(instructions(function), [](Instruction &user) {
    return match(&user, m_Intrinsic<Intrinsic::amdgcn_udot4>());
  });
  function.addFnAttr(
      "target-features",
      (function.getFnAttribute("target-features").getValueAsString() +
       (needsUnsigned ? ",-dot1-insts,-dot8-insts" : ",-dot7-insts"))
          .str());
}

StringRef mlir::ck::getAvoidedFeatures() {
  return
      // v_fma_mixlo_bf16 is given an f16 as if that were an f32.
      "-fma-mix-bf16-insts,"
      // Packed bf16 arithmetic takes the wrong half of an inline constant.
      "-bf16-pk-insts,"
      // The reciprocal and the root of a bf16 are taken as exact.
      "-bf16-trans-insts,"
      // A write of another field of MODE is relied on to set the VGPRs' MSBs.
      "-setreg-vgpr-msb-fixup";
}

void mlir::ck::avoidMiscompiles(Function &function,
                                FunctionAnalysisManager &analyses) {
  keepSumsFromDot(function);
  widenExtremes(function);
  rewriteInstructions(function, {widenSquareRoot, widenDivision});

  analyses.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
  Barriers barriers(function, analyses);
  for (Instruction &user : instructions(function))
    for (auto inspect :
         {keepProductFromMix, keepSignConverted, keepFractionApart,
          keepDivisionFromReciprocal, keepSubtractionFromZero,
          keepSelectedConstant, keepMedianApart, keepShiftFromScalarAdd,
          keepProductFromWideAdd, keepSignsFromPermute, keepDivisionFromFloats,
          keepOnesFromFolding, keepCarryApart, keepShortCountFromSelection,
          keepScalesFromScalars})
      inspect(user, barriers);
  barriers.insertAll();
}

void mlir::ck::markBarriersConvergent(Module &module) {
  for (Function &function : module)
    for (Instruction &user : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&user);
          call && call->isInlineAsm() &&
          cast<InlineAsm>(call->getCalledOperand())
              ->getAsmString()
              .contains("s_barrier")) {
        call->setConvergent();
        function.setConvergent();
      }
}
