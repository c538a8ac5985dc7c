//===- FloatRules.cpp - Float ops on intervals ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Between a few known points, each function is monotonic in each operand. Its
// extremes are therefore at those points or at the intervals' ends.
//
//===----------------------------------------------------------------------===//

#include "ScalarCode.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>
#include <numbers>

using namespace mlir;
using namespace mlir::ck;

namespace {
struct Row {
  StringLiteral name;
  double (*function)(double, double, double);
  /// How far a GPU's math library may be off: OpenCL's limit for full accuracy.
  /// With 0, the result is rounded correctly.
  double ulps = 0;
  /// Where else than at -1, 0 and 1 the function may turn or jump.
  enum { Nowhere, AtRightAngles, Anywhere } turns = Nowhere;
};
using Points = SmallVector<double, 8>;
} // namespace

#define CK_DEFINE(expression)                                                  \
  [](double x, double y, double z) -> double { return expression; }

static double takeGreater(double x, double y) {
  return std::isunordered(x, y) ? NAN : precedes(x, y) ? y : x;
}

static double takeLess(double x, double y) { return -takeGreater(-x, -y); }

/// x y + z rounded to odd, for floats whose product a double holds. Rounding to
/// nearest here could make a tie for the rounding that follows.
static double fmaToOdd(double x, double y, double z) {
  double product = x * y, sum = product + z, part = sum - product;
  double error = (product - (sum - part)) + (z - part);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, error * INFINITY);
}

static constexpr Row rows[] = {
    {"arith.addf", CK_DEFINE(x + y)},
    {"arith.subf", CK_DEFINE(x - y)},
    {"arith.mulf", CK_DEFINE(x * y)},
    {"arith.divf", CK_DEFINE(x / y)},
    {"arith.remf", CK_DEFINE(std::fmod(x, y)), 0, Row::Anywhere},
    {"arith.negf", CK_DEFINE(-x)},
    {"arith.maximumf", CK_DEFINE(takeGreater(x, y))},
    {"arith.minimumf", CK_DEFINE(takeLess(x, y))},
    {"arith.maxnumf", CK_DEFINE(std::isnan(x) || x < y ? y : x)},
    {"arith.minnumf", CK_DEFINE(std::isnan(x) || x > y ? y : x)},
    {"math.clampf", CK_DEFINE(takeGreater(takeLess(x, z), y))},
    {"math.fma", CK_DEFINE(std::fma(x, y, z))},
    {"math.absf", CK_DEFINE(std::abs(x))},
    {"math.copysign", CK_DEFINE(std::copysign(x, y))},
    {"math.ceil", CK_DEFINE(std::ceil(x))},
    {"math.floor", CK_DEFINE(std::floor(x))},
    {"math.round", CK_DEFINE(std::round(x))},
    {"math.roundeven", CK_DEFINE(std::rint(x))},
    {"math.trunc", CK_DEFINE(std::trunc(x))},
    {"math.isnan", CK_DEFINE(std::isnan(x))},
    {"math.isinf", CK_DEFINE(std::isinf(x))},
    {"math.isfinite", CK_DEFINE(std::isfinite(x))},
    {"math.sqrt", CK_DEFINE(std::sqrt(x))},
    {"math.rsqrt", CK_DEFINE(1 / std::sqrt(x)), 2},
    // glibc's cube root of a double is off by up to 4 units.
    {"math.cbrt", CK_DEFINE(double(std::cbrtl(x))), 2},
    {"math.exp", CK_DEFINE(std::exp(x)), 3},
    {"math.exp2", CK_DEFINE(std::exp2(x)), 3},
    {"math.expm1", CK_DEFINE(std::expm1(x)), 3},
    {"math.log", CK_DEFINE(std::log(x)), 3},
    {"math.log2", CK_DEFINE(std::log2(x)), 3},
    {"math.log10", CK_DEFINE(std::log10(x)), 3},
    {"math.log1p", CK_DEFINE(std::log1p(x)), 2},
    {"math.powf", CK_DEFINE(std::pow(x, y)), 16},
    {"math.fpowi", CK_DEFINE(std::pow(x, y)), 16},
    {"math.erf", CK_DEFINE(std::erf(x)), 16},
    {"math.erfc", CK_DEFINE(std::erfc(x)), 16},
    {"math.sin", CK_DEFINE(std::sin(x)), 4, Row::AtRightAngles},
    {"math.cos", CK_DEFINE(std::cos(x)), 4, Row::AtRightAngles},
    {"math.tan", CK_DEFINE(std::tan(x)), 5, Row::AtRightAngles},
    {"math.asin", CK_DEFINE(std::asin(x)), 4},
    {"math.acos", CK_DEFINE(std::acos(x)), 4},
    {"math.atan", CK_DEFINE(std::atan(x)), 5},
    {"math.atan2", CK_DEFINE(std::atan2(x, y)), 6},
    {"math.sinh", CK_DEFINE(std::sinh(x)), 4},
    {"math.cosh", CK_DEFINE(std::cosh(x)), 4},
    {"math.tanh", CK_DEFINE(std::tanh(x)), 5},
    {"math.asinh", CK_DEFINE(std::asinh(x)), 4},
    {"math.acosh", CK_DEFINE(std::acosh(x)), 4},
    {"math.atanh", CK_DEFINE(std::atanh(x)), 5},
};

static constexpr Row narrowFma = {"math.fma", fmaToOdd};

#undef CK_DEFINE

static FloatFormat getFormat(Type type) {
  return FloatFormat(cast<FloatType>(type).getFloatSemantics());
}

static Points getCriticalPoints(const Interval &x, const Row &row) {
  Points points;
  if (x.nan)
    points.append({NAN, -NAN});
  if (x.hasNumbers())
    points.push_back(x.lo);
  if (!precedes(x.lo, x.hi))
    return points;

  points.push_back(x.hi);
  auto addIfInside = [&](double point) {
    if (x.has(point))
      points.push_back(point);
  };
  for (double point : {-1.0, -0.0, 0.0, 1.0})
    addIfInside(point);
  if (row.turns == Row::AtRightAngles) {
    // Both sides of each, because of the poles of tan.
    double angle = std::numbers::pi / 2;
    double first = std::ceil(std::max(x.lo, std::min(x.hi, 0.0) - 7) / angle);
    for (int turn = 0; turn < 4; ++turn)
      for (double side : {1 - 0x1p-51, 1 + 0x1p-51})
        addIfInside((first + turn) * angle * side);
  }
  return points;
}

/// The exact values of the function.
static Interval apply(const Row &row, ArrayRef<const Interval *> operands) {
  double single[3] = {};
  bool areSingle = true;
  for (auto [value, operand] : llvm::zip(single, operands)) {
    value = operand->lo;
    areSingle &= operand->isOneNumber();
  }
  if (areSingle)
    return Interval::real(row.function(single[0], single[1], single[2]));

  Points points[3] = {{0}, {0}, {0}};
  for (auto [list, operand] : llvm::zip(points, operands)) {
    if (row.turns == Row::Anywhere && operand->lo < operand->hi)
      return Interval::unbounded();
    list = getCriticalPoints(*operand, row);
  }
  Interval result;
  for (double x : points[0])
    for (double y : points[1])
      for (double z : points[2])
        result.include(row.function(x, y, z));
  return result;
}

static Rule getFunctionRule(Operation *op, const Row &row) {
  unsigned numOperands = op->getNumOperands();
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (type.isInteger())
    return [=](const Operands &operands) {
      Interval truth = apply(row, {operands.data(), numOperands});
      return Interval::integer(truth.lo, truth.hi);
    };

  // The flags that let a kernel approximate an op, or skip its rounding.
  using enum arith::FastMathFlags;
  auto flags = op->getAttrOfType<arith::FastMathFlagsAttr>("fastmath");
  bool isRelaxed =
      flags && arith::bitEnumContainsAny(flags.getValue(),
                                         afn | arcp | contract | reassoc);
  bool ignoresZeroSigns =
      flags && arith::bitEnumContainsAny(flags.getValue(), nsz);
  bool takesEitherZero = isa<arith::MaxNumFOp, arith::MinNumFOp>(op);
  FloatFormat format = getFormat(type);
  double ulps = format.width < 32 ? std::min(row.ulps, 2.0) : row.ulps;
  if (isRelaxed)
    ulps = 3 + 16 * ulps;

  // A softmax's greatest term is exactly 1, as C and OpenCL require.
  auto isExact = [isPower = !isRelaxed && isa<math::ExpOp, math::Exp2Op>(op)](
                     const Operands &operands) {
    return isPower && operands[0]->lo == 0 && operands[0]->hi == 0;
  };
  Type last = getElementTypeOrSelf(op->getOperands().back());
  unsigned exponentWidth = last.isInteger() ? getWidth(last) : 0;
  return [=](Operands operands) {
    Interval exponent;
    if (exponentWidth) {
      if (operands[1]->min != operands[1]->max)
        return Interval::unbounded();
      exponent = operands[1]->toReals(exponentWidth, /*isSigned=*/true,
                                      FloatFormat::get(CKTypeF64));
      operands[1] = &exponent;
    }
    std::array<Interval, 3> loosened;
    for (unsigned i : llvm::seq(ignoresZeroSigns ? numOperands : 0))
      operands[i] = &(loosened[i] = operands[i]->withBothZeros());
    Interval result = apply(row, {operands.data(), numOperands});
    if (takesEitherZero)
      result.include(apply(row, {operands[1], operands[0]}));
    if (ulps != 0 && result.hasNumbers() && !isExact(operands)) {
      if (std::isfinite(result.lo))
        result.lo -= ulps * format.getUlp(result.lo);
      if (std::isfinite(result.hi))
        result.hi += ulps * format.getUlp(result.hi);
      if (result.lo < format.smallestNormal &&
          result.hi > -format.smallestNormal)
        result.include(std::copysign(0.0, result.lo))
            .include(std::copysign(0.0, result.hi));
    }
    result = result.round(format);
    return ignoresZeroSigns ? result.withBothZeros() : result;
  };
}

static Rule getComparisonRule(arith::CmpFPredicate predicate) {
  // What the predicate says of less, equal, greater and unordered operands.
  std::array<bool, 4> answers;
  for (auto [answer, x] :
       llvm::zip(answers, std::array<double, 4>{-1.0, 0.0, 1.0, NAN}))
    answer = arith::applyCmpPredicate(predicate, APFloat(x), APFloat(0.0));
  return [=](const Operands &operands) {
    const Interval &x = *operands[0], &y = *operands[1];
    bool ordered = x.hasNumbers() && y.hasNumbers();
    bool possible[] = {ordered && x.lo < y.hi,
                       ordered && x.lo <= y.hi && y.lo <= x.hi,
                       ordered && x.hi > y.lo, x.nan || y.nan};
    bool gives[2] = {};
    for (auto [isPossible, answer] : llvm::zip(possible, answers))
      gives[answer] |= isPossible;
    return Interval::integer(!gives[false], gives[true]);
  };
}

static Interval selectReals(const Operands &operands) {
  auto [least, greatest] = operands[0]->getRange(1, /*isSigned=*/false);
  return least == greatest ? *operands[least ? 1 : 2]
                           : Interval(*operands[1]).include(*operands[2]);
}

static Rule getToIntegerRule(unsigned width, bool isSigned) {
  double end = std::ldexp(1.0, width - isSigned);
  return [=](const Operands &operands) {
    double lo = std::trunc(operands[0]->lo), hi = std::trunc(operands[0]->hi);
    if (operands[0]->nan || lo < (isSigned ? -end : 0) || hi >= end)
      return Interval::poison();
    if ((lo < 0x1p63) != (hi < 0x1p63))
      return Interval::unbounded();
    return isSigned ? Interval::integer(lo, hi)
                    : Interval::integer(uint64_t(lo), uint64_t(hi));
  };
}

/// Floats of one sign are ordered as their bits are.
static Interval toBits(const Interval &x, const FloatFormat &format) {
  if (x.nan || std::signbit(x.lo) != std::signbit(x.hi))
    return Interval::unbounded();
  int64_t first = format.encode(x.lo), last = format.encode(x.hi);
  return Interval::integer(std::min(first, last), std::max(first, last));
}

static Interval fromBits(const Interval &x, const FloatFormat &format) {
  auto [first, last] = x.getRange(format.width, /*isSigned=*/false);
  Interval result =
      Interval::real(format.decode(first)).include(format.decode(last));
  if (first != last &&
      (result.nan || uint64_t(first ^ last) >> (format.width - 1)))
    return Interval::unbounded();
  return result;
}

static Rule getCastRule(Operation *op) {
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return getToIntegerRule(getWidth(to), isa<arith::FPToSIOp>(op));
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return [width = getWidth(from), isSigned = isa<arith::SIToFPOp>(op),
            format = getFormat(to)](const Operands &operands) {
      return operands[0]->toReals(width, isSigned, format);
    };
  if (isa<arith::BitcastOp>(op)) {
    auto getIfFloat = [](Type type) {
      return type.isFloat() ? std::optional(getFormat(type)) : std::nullopt;
    };
    return [source = getIfFloat(from),
            target = getIfFloat(to)](const Operands &operands) {
      Interval bits = source ? toBits(*operands[0], *source) : *operands[0];
      return target ? fromBits(bits, *target) : bits;
    };
  }

  // In the order of arith::RoundingMode.
  using enum llvm::RoundingMode;
  constexpr llvm::RoundingMode modes[] = {NearestTiesToEven, TowardNegative,
                                          TowardPositive, TowardZero,
                                          NearestTiesToAway};
  llvm::RoundingMode mode = NearestTiesToEven;
  if (auto truncate = dyn_cast<arith::TruncFOp>(op))
    if (std::optional<arith::RoundingMode> given = truncate.getRoundingmode())
      mode = modes[unsigned(*given)];
  // With `contract`, the next op may see the value unrounded.
  auto flags = op->getAttrOfType<arith::FastMathFlagsAttr>("fastmath");
  bool mayBeSkipped =
      flags && arith::bitEnumContainsAll(flags.getValue(),
                                         arith::FastMathFlags::contract);
  return [=, format = getFormat(to)](const Operands &operands) {
    Interval rounded = operands[0]->round(format, mode);
    return mayBeSkipped ? rounded.include(*operands[0]) : rounded;
  };
}

Rule ck::getFloatRule(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return getComparisonRule(compare.getPredicate());
  if (isa<arith::SelectOp>(op))
    return selectReals;
  if (isa<arith::FPToSIOp, arith::FPToUIOp, arith::SIToFPOp, arith::UIToFPOp,
          arith::BitcastOp, arith::ExtFOp, arith::TruncFOp>(op))
    return getCastRule(op);

  StringRef name = op->getName().getStringRef();
  if (name == narrowFma.name && !getElementTypeOrSelf(op->getResult(0)).isF64())
    return getFunctionRule(op, narrowFma);
  for (const Row &row : rows)
    if (row.name == name)
      return getFunctionRule(op, row);
  return nullptr;
}
