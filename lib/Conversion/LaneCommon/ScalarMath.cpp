//===- ScalarMath.cpp - Math that upstream leaves -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "LaneCommon.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;

/// The device libraries are asked for each apart.
static LogicalResult splitSincos(math::SincosOp op, PatternRewriter &rewriter) {
  Value sine = math::SinOp::create(rewriter, op.getLoc(), op.getOperand(),
                                   op.getFastmath());
  Value cosine = math::CosOp::create(rewriter, op.getLoc(), op.getOperand(),
                                     op.getFastmath());
  rewriter.replaceOp(op, {sine, cosine});
  return success();
}

/// Squares and multiplies. A negative power is the reciprocal, truncated.
static LogicalResult expandPower(math::IPowIOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type type = op.getType();
  Value zero = Int(0).getIndex(b), one = Int(1).getIndex(b);
  Value width = Int(type.getIntOrFloatBitWidth()).getIndex(b);
  auto loop = scf::ForOp::create(
      b, zero, width, one,
      ValueRange{Int(1).get(b, type), op.getLhs(), op.getRhs()});
  b.setInsertionPointToEnd(loop.getBody());
  Int power(b, loop.getRegionIterArg(0)), square(b, loop.getRegionIterArg(1)),
      bits(b, loop.getRegionIterArg(2));
  power = select(isEqual(bits & 1, 0), power, power * square);
  scf::YieldOp::create(b, ValueRange{power.get(b, type),
                                     (square * square).get(b, type),
                                     (bits >> 1).get(b, type)});

  // Only 1 and -1 have reciprocals, and for them the loop is right as it is.
  b.setInsertionPointAfter(loop);
  Int isNegative = isLess(Int(b, op.getRhs()), 0);
  Int isUnit = isBelow(Int(b, op.getLhs()) + 1, 3);
  rewriter.replaceOp(
      op,
      select(isNegative && !isUnit, 0, Int(b, loop.getResult(0))).get(b, type));
  return success();
}

static Value multiplyOut(ImplicitLocOpBuilder &b, Value base, int exponent) {
  if (exponent <= 1)
    return exponent == 1 ? base : createFloat(b, base.getType(), 1);
  Value root = multiplyOut(b, base, exponent / 2);
  Value square = arith::MulFOp::create(b, root, root);
  return exponent % 2 == 0 ? square : arith::MulFOp::create(b, square, base);
}

/// Spares the library call for a small constant exponent.
template <typename OpTy>
static LogicalResult expandCheapPower(OpTy op, PatternRewriter &rewriter) {
  std::optional<double> exponent = kernel::getCheapExponent(op);
  if (!exponent)
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type type = op.getType(), wide = type.isF64() ? type : b.getF32Type();
  Value base = convertElement(b, op.getLhs(), type, wide), power;
  if (std::abs(*exponent) == 0.5) {
    // Unlike a square root, a power of -0 or of -infinity is positive.
    Value isLowest = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, base,
                                           createFloat(b, wide, -INFINITY));
    Value root = math::AbsFOp::create(b, math::SqrtOp::create(b, base));
    power = arith::SelectOp::create(b, isLowest, createFloat(b, wide, INFINITY),
                                    root);
  } else {
    power = multiplyOut(b, base, std::abs(*exponent));
  }
  if (*exponent < 0)
    power = arith::DivFOp::create(b, createFloat(b, wide, 1), power);
  rewriter.replaceOp(
      op, type == wide ? power : arith::TruncFOp::create(b, type, power));
  return success();
}

/// The device libraries take the exponent as an i32.
static LogicalResult fitExponent(math::FPowIOp op, PatternRewriter &rewriter) {
  if (op.getRhs().getType().isInteger(32))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value base = op.getLhs();
  Int exponent(b, op.getRhs());
  if (op.getRhs().getType().getIntOrFloatBitWidth() < 32) {
    rewriter.replaceOpWithNewOp<math::FPowIOp>(op, base,
                                               exponent.get(b, b.getI32Type()));
    return success();
  }
  Type type = op.getType(), f64 = b.getF64Type();
  base = convertElement(b, base, type, f64);
  Value magnitude = math::AbsFOp::create(b, base);
  Value power = math::PowFOp::create(
      b, magnitude, arith::SIToFPOp::create(b, f64, op.getRhs()));
  Value sign = arith::SelectOp::create(b, isEqual(exponent & 1, 0).getBool(b),
                                       magnitude, base);
  power = math::CopySignOp::create(b, power, sign);
  rewriter.replaceOp(op, type == f64 ? power
                                     : arith::TruncFOp::create(b, type, power));
  return success();
}

static LogicalResult expandIsNormal(math::IsNormalOp op,
                                    PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto type = cast<FloatType>(op.getOperand().getType());
  Value magnitude = math::AbsFOp::create(b, op.getOperand());
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &bound) {
    return Int(b, arith::CmpFOp::create(
                      b, predicate, magnitude,
                      arith::ConstantFloatOp::create(b, type, bound)));
  };
  Int isLarge =
      compare(arith::CmpFPredicate::OGE,
              APFloat::getSmallestNormalized(type.getFloatSemantics()));
  Int isFinite = compare(arith::CmpFPredicate::OLE,
                         APFloat::getLargest(type.getFloatSemantics()));
  rewriter.replaceOp(op, (isLarge && isFinite).getBool(b));
  return success();
}

static LogicalResult expandIsInf(math::IsInfOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type type = op.getOperand().getType();
  // A format without infinities would make the constant NaN, which is right
  // too.
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(
      op, arith::CmpFPredicate::OEQ, math::AbsFOp::create(b, op.getOperand()),
      createFloat(b, type, INFINITY));
  return success();
}

/// Upstream's lowering keeps the type `index`, which LLVM lacks.
static LogicalResult expandCarry(arith::AddUIExtendedOp op,
                                 PatternRewriter &rewriter) {
  if (!op.getSum().getType().isIndex())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Int lhs(b, op.getLhs()), sum = lhs + Int(b, op.getRhs());
  rewriter.replaceOp(op, {sum.getIndex(b), isBelow(sum, lhs).getBool(b)});
  return success();
}

/// Upstream's expansion swaps the bounds.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  Value capped = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                           op.getMax(), op.getFastmath());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, capped, op.getMin(),
                                                 op.getFastmath());
  return success();
}

/// LLVM goes by way of f32, and so rounds a long integer twice.
static bool roundsTwice(Operation *op) {
  return op->getResult(0).getType().isBF16() &&
         op->getOperand(0).getType().getIntOrFloatBitWidth() >
             APFloat::semanticsPrecision(APFloat::IEEEsingle());
}

constexpr int kF64Bits = 53, kF32Bits = 24, kBf16Bits = 8;

/// Drops the lowest `count` bits, and lets the next one stand for them all.
static Int roundToOdd(Int bits, int count) {
  int64_t lost = llvm::maskTrailingOnes<uint64_t>(count);
  return (bits | ((bits & lost) + lost)) & ~lost;
}

template <typename OpTy>
static LogicalResult roundOnce(OpTy op, PatternRewriter &rewriter) {
  if (!roundsTwice(op))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type type = op.getIn().getType();
  // What is left with two bits more than the result fits an f32, up to the next
  // size.
  Int given(b, op.getIn()), value = given;
  int magnitudeBits = type.getIntOrFloatBitWidth() - isa<arith::SIToFPOp>(*op);
  for (int size = kF32Bits; size < magnitudeBits;
       size += kF32Bits - kBf16Bits - 1) {
    int64_t limit = int64_t(1) << size;
    Int isSmaller = isa<arith::SIToFPOp>(*op)
                        ? isAtMost(-limit, given) && isLess(given, limit)
                        : isBelow(given, limit);
    value = select(isSmaller, value, roundToOdd(given, size - kBf16Bits - 1));
  }
  Value exact = OpTy::create(b, b.getF32Type(), value.get(b, type));
  rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, op.getType(), exact);
  return success();
}

/// LLVM makes that same conversion of one to f64 and a narrowing after it.
static bool mayRoundTwice(arith::TruncFOp op) {
  return op.getType().isBF16() && op.getIn().getType().isF64();
}

static LogicalResult narrowOnce(arith::TruncFOp op, PatternRewriter &rewriter) {
  if (!mayRoundTwice(op))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type i64 = b.getI64Type();
  Int bits(b, arith::BitcastOp::create(b, i64, op.getIn()));
  Value shorter = arith::BitcastOp::create(
      b, b.getF64Type(),
      roundToOdd(bits, kF64Bits - kBf16Bits - 2).get(b, i64));
  rewriter.replaceOpWithNewOp<arith::TruncFOp>(
      op, op.getType(), arith::TruncFOp::create(b, b.getF32Type(), shorter));
  return success();
}

/// No instruction multiplies and adds bf16 or 8-bit floats with one rounding.
/// The product is exact in f64, and the sum's error says how to round it to
/// odd, which makes no false tie.
static LogicalResult fuseInF64(math::FmaOp op, PatternRewriter &rewriter) {
  if (!needsF32(op))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type f64 = b.getF64Type(), i64 = b.getI64Type();
  auto widen = [&](Value x) -> Value {
    return arith::ExtFOp::create(b, f64, x);
  };
  auto subtract = [&](Value x, Value y) -> Value {
    return arith::SubFOp::create(b, x, y);
  };
  Value x = widen(op.getA()), y = widen(op.getB()), z = widen(op.getC());
  Value product = arith::MulFOp::create(b, x, y);
  Value sum = arith::AddFOp::create(b, product, z);
  Value part = subtract(sum, product), other = subtract(sum, part);
  Value ofProduct = subtract(product, other), ofZ = subtract(z, part);
  Value error = arith::AddFOp::create(b, ofProduct, ofZ);

  Int isInexact(b, arith::CmpFOp::create(b, arith::CmpFPredicate::ONE, error,
                                         createFloat(b, f64, 0)));
  Int bits(b, arith::BitcastOp::create(b, i64, sum));
  Int isTooFar = (bits ^ Int(b, arith::BitcastOp::create(b, i64, error))) >> 63;
  Value odd = arith::BitcastOp::create(
      b, f64, select(isInexact, (bits - isTooFar) | 1, bits).get(b, i64));
  rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, op.getType(), odd);
  return success();
}

void ck::populateScalarMathPatterns(RewritePatternSet &patterns,
                                    ConversionTarget &target) {
  // These come before any widening, which would make denormals normal.
  constexpr unsigned kBenefit = 2;
  patterns.add(expandCheapPower<math::PowFOp>, kBenefit + 1)
      .add(expandCheapPower<math::FPowIOp>, kBenefit + 1)
      .add(splitSincos, kBenefit)
      .add(expandPower, kBenefit)
      .add(fitExponent, kBenefit)
      .add(expandIsNormal, kBenefit)
      .add(expandCarry, kBenefit)
      .add(expandClamp, kBenefit)
      .add(expandIsInf, kBenefit)
      .add(fuseInF64, kBenefit)
      .add(narrowOnce, kBenefit)
      .add(roundOnce<arith::SIToFPOp>, kBenefit)
      .add(roundOnce<arith::UIToFPOp>, kBenefit);
  target.addDynamicallyLegalOp<arith::SIToFPOp, arith::UIToFPOp>(
      [](Operation *op) { return !roundsTwice(op) && !needsF32(op); });
  target.addDynamicallyLegalOp<arith::TruncFOp>(
      [](arith::TruncFOp op) { return !mayRoundTwice(op) && !needsF32(op); });
  target.addDynamicallyLegalOp<arith::AddUIExtendedOp>(
      [](arith::AddUIExtendedOp op) {
        return !op.getSum().getType().isIndex();
      });
  target.addIllegalOp<math::ClampFOp, math::SincosOp, math::IPowIOp,
                      math::IsInfOp, math::IsNormalOp>();
  target.addDynamicallyLegalOp<math::FPowIOp>([](math::FPowIOp op) {
    return op.getRhs().getType().isInteger(32) && !needsF32(op) &&
           !kernel::getCheapExponent(op);
  });
  target.addDynamicallyLegalOp<math::PowFOp>([](math::PowFOp op) {
    return !needsF32(op) && !kernel::getCheapExponent(op);
  });
}
