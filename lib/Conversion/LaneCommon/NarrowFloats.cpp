//===- NarrowFloats.cpp - 8-bit and 16-bit floats on any chip -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Upstream converts only a chip's own flavour. The software here scales by a
// power of two between the two exponent biases, which maps denormals to
// denormals, so it relies on the kernel keeping those.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "LaneCommon.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;

namespace {
struct Format {
  explicit Format(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()),
        fractionBits(APFloat::semanticsPrecision(semantics) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        nan(APFloat::getNaN(semantics).bitcastToAPInt().getZExtValue()) {}

  /// FNUZ spends the pattern of -0 on its only NaN.
  bool isFnuz() const { return nan == 0x80; }

  const llvm::fltSemantics &semantics;
  int fractionBits, bias;
  int64_t nan;
};
} // namespace

static bool isNative(const Target &target, Type type) {
  return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type)
             ? target.has(Feature::Float8Fnuz)
             : target.has(Feature::Float8Ocp);
}

static Int getBits(ImplicitLocOpBuilder &b, Value value) {
  Type type = b.getIntegerType(value.getType().getIntOrFloatBitWidth());
  return {b, arith::BitcastOp::create(b, type, value)};
}

static Value fromBits(ImplicitLocOpBuilder &b, Type type, Int bits) {
  return arith::BitcastOp::create(
      b, type, bits.get(b, b.getIntegerType(type.getIntOrFloatBitWidth())));
}

static Value timesPowerOfTwo(ImplicitLocOpBuilder &b, Value value, int power) {
  return arith::MulFOp::create(
      b, value, createFloat(b, value.getType(), std::ldexp(1.0, power)));
}

static Value extendInSoftware(ImplicitLocOpBuilder &b, Value value) {
  Type f32 = b.getF32Type();
  Int bits = getBits(b, value).castTo(b.getI32Type());
  // E5M2 is the upper half of an f16.
  if (isa<Float8E5M2Type>(value.getType()))
    return arith::ExtFOp::create(b, f32,
                                 fromBits(b, b.getF16Type(), bits << 8));

  Format narrow(value.getType()), wide(f32);
  int shift = wide.fractionBits - narrow.fractionBits;
  Int moved = bits << shift & (0x80000000 | int64_t(0x7F) << shift);
  Value result =
      timesPowerOfTwo(b, fromBits(b, f32, moved), wide.bias - narrow.bias);
  Int isNaN = isEqual(bits & (narrow.isFnuz() ? 0xFF : 0x7F), narrow.nan);
  return arith::SelectOp::create(b, isNaN.getBool(b), createFloat(b, f32, NAN),
                                 result);
}

/// Rounds an f32 or an f64 to nearest even. As in `arith.truncf`, overflow
/// gives infinity, or NaN where the format has none.
static Value truncateInSoftware(ImplicitLocOpBuilder &b, Value value,
                                Type type) {
  using Predicate = arith::CmpFPredicate;
  Type real = value.getType();
  Format narrow(type), wide(real);
  int width = real.getIntOrFloatBitWidth();
  int shift = wide.fractionBits - narrow.fractionBits;
  double largest = APFloat::getLargest(narrow.semantics).convertToDouble();

  // Adding a power of two whose last place is the result's does the rounding.
  Value magnitude = arith::MinNumFOp::create(b, math::AbsFOp::create(b, value),
                                             createFloat(b, real, 2 * largest));
  Int exponent = max(getBits(b, magnitude) >> wide.fractionBits,
                     wide.bias + 1 - narrow.bias);
  Value rounder = fromBits(b, real, (exponent + shift) << wide.fractionBits);
  Value rounded = arith::SubFOp::create(
      b, arith::AddFOp::create(b, magnitude, rounder), rounder);
  Int bits =
      getBits(b, timesPowerOfTwo(b, rounded, narrow.bias - wide.bias)) >> shift;

  Int sign = getBits(b, value) >> (width - 8) & 0x80;
  Int overflows(b, arith::CmpFOp::create(b, Predicate::OGT, rounded,
                                         createFloat(b, real, largest)));
  if (narrow.isFnuz())
    return fromBits(b, type,
                    select(overflows, narrow.nan,
                           select(isEqual(bits, 0), 0, bits | sign)));
  Int beyond = narrow.nan;
  if (APFloat::semanticsHasInf(narrow.semantics)) {
    Int isNaN(b, arith::CmpFOp::create(b, Predicate::UNO, value, value));
    int64_t infinity =
        APFloat::getInf(narrow.semantics).bitcastToAPInt().getZExtValue();
    beyond = select(isNaN, narrow.nan, infinity, b.getIntegerType(width));
  }
  return fromBits(b, type, select(overflows, beyond, bits) | sign);
}

/// The exponent alone, whose lowest value is an f32's denormal.
static Value extendScale(ImplicitLocOpBuilder &b, Value value) {
  Int bits = getBits(b, value).castTo(b.getI32Type()) & 0xFF;
  Int isEdge = isEqual((bits + 1) & 0xFE, 0);
  return fromBits(b, b.getF32Type(),
                  bits << 23 | select(isEdge, 1 << 22, 0, b.getI32Type()));
}

/// E2M1 is an f16 of 2^-14 times its value, if its bits are spread out.
static Value extendNibble(ImplicitLocOpBuilder &b, Value value) {
  Int bits = getBits(b, value).castTo(b.getI32Type());
  Value half = fromBits(b, b.getF16Type(), bits << 9 & 0x8E00);
  return timesPowerOfTwo(b, arith::ExtFOp::create(b, b.getF32Type(), half), 14);
}

/// E2M1 has no infinity and no NaN, and saturates. Its code counts the
/// midpoints below a magnitude, and a tie goes to the even code.
static Value truncateToNibble(ImplicitLocOpBuilder &b, Value value, Type type) {
  using Predicate = arith::CmpFPredicate;
  Type i32 = b.getI32Type();
  Value magnitude = math::AbsFOp::create(b, value);
  Int code = select(isLess(getBits(b, value), 0), 8, 0, i32);
  for (auto [below, midpoint] :
       llvm::enumerate(std::array{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0})) {
    Value isAbove = arith::CmpFOp::create(
        b, below % 2 ? Predicate::UGE : Predicate::UGT, magnitude,
        createFloat(b, value.getType(), midpoint));
    code = code + select(Int(b, isAbove), 1, 0, i32);
  }
  return fromBits(b, type, code);
}

static Value extendToF32(ImplicitLocOpBuilder &b, const Target &target,
                         Value value) {
  if (isStorageOnly(value.getType()))
    return plan::isNibble(value.getType()) ? extendNibble(b, value)
                                           : extendScale(b, value);
  if (!isFloat8(value.getType()))
    return arith::ExtFOp::create(b, b.getF32Type(), value);
  if (isNative(target, value.getType()))
    return amdgpu::ExtPackedFp8Op::create(b, b.getF32Type(), value, 0);
  return extendInSoftware(b, value);
}

static Value truncate(ImplicitLocOpBuilder &b, const Target &target,
                      Value value, Type type) {
  if (!isFloat8(type) && !plan::isNibble(type))
    return arith::TruncFOp::create(b, type, value);
  if (value.getType().getIntOrFloatBitWidth() < 32)
    value = arith::ExtFOp::create(b, b.getF32Type(), value);
  if (plan::isNibble(type))
    return truncateToNibble(b, value, type);
  if (!isNative(target, type) || value.getType().isF64())
    return truncateInSoftware(b, value, type);
  Value packed = amdgpu::PackedTrunc2xFp8Op::create(
      b, VectorType::get(4, type), value, /*sourceB=*/nullptr, /*wordIndex=*/0,
      /*existing=*/nullptr);
  return vector::ExtractOp::create(b, packed, 0);
}

/// Whether `op` must take or give `type` as an f32. Some releases of the device
/// libraries get f16 functions wrong, and none has any for bf16.
static bool isWidened(Operation *op, Type type) {
  return isFloat8(type) || (type.isFloat() && isStorageOnly(type)) ||
         (type.isFloat(16) && !(type.isF16() && isa<math::FmaOp>(op)) &&
          isa<math::MathDialect>(op->getDialect()));
}

bool ck::needsF32(Operation *op) {
  auto widens = [&](Type type) { return isWidened(op, type); };
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op) &&
         (llvm::any_of(op->getOperandTypes(), widens) ||
          llvm::any_of(op->getResultTypes(), widens));
}

namespace {
struct ComputeInF32 : ConversionPattern {
  ComputeInF32(MLIRContext *context, const Target &target)
      : ConversionPattern(MatchAnyOpTypeTag(), /*benefit=*/1, context),
        target(target) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                  ConversionPatternRewriter &rewriter) const override {
    if (!needsF32(op))
      return failure();

    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    auto widened = llvm::map_to_vector(operands, [&](Value operand) {
      return isWidened(op, operand.getType()) ? extendToF32(b, target, operand)
                                              : operand;
    });
    Type type = op->getResult(0).getType();
    bool narrows = isWidened(op, type);
    Value result = widened.front();
    if (isa<arith::ExtFOp>(op))
      result = convertElement(b, result, b.getF32Type(), type);
    else if (!isa<arith::TruncFOp>(op))
      result = b.OpBuilder::create(b.getLoc(), op->getName().getIdentifier(),
                                   widened, narrows ? b.getF32Type() : type,
                                   op->getAttrs())
                   ->getResult(0);
    rewriter.replaceOp(op,
                       narrows ? truncate(b, target, result, type) : result);
    return success();
  }

  const Target &target;
};
} // namespace

void ck::populateNarrowFloatPatterns(const Target &target,
                                     RewritePatternSet &patterns) {
  patterns.add<ComputeInF32>(patterns.getContext(), target);
}
