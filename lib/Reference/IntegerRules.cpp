//===- IntegerRules.cpp - Integer ops on intervals ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// An op on single values follows its definition. On wider intervals it uses the
// range inference that upstream gives it.
//
//===----------------------------------------------------------------------===//

#include "ScalarCode.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;
using namespace mlir::ck;
namespace ops = llvm::APIntOps;

/// Gives nothing where the result is poison.
using Integer = const APInt &;
using Result = std::optional<APInt>;
using Definition = std::function<Result(Integer, Integer, Integer)>;

#define CK_DEFINE(expression)                                                  \
  [](Integer x, Integer y, Integer z) -> Result { return expression; }
#define CK_UNLESS(poison, expression)                                          \
  CK_DEFINE((poison) ? Result() : Result(expression))

static bool cannotDivide(Integer x, Integer y) {
  return y.isZero() || (x.isMinSignedValue() && y.isAllOnes());
}

static bool cannotShift(Integer amount) {
  return amount.uge(amount.getBitWidth());
}

static APInt power(APInt base, Integer exponent) {
  APInt result(base.getBitWidth(), 1);
  if (exponent.isNegative() && !base.isOne() && !base.isAllOnes())
    return APInt::getZero(base.getBitWidth());
  for (unsigned bit = 0; bit < exponent.getBitWidth(); ++bit, base *= base)
    if (exponent[bit])
      result *= base;
  return result;
}

namespace {
struct Row {
  StringLiteral name;
  /// One per result, before it is cut or extended with zeros to its width.
  Result (*definitions[2])(Integer, Integer, Integer);
};
} // namespace

static constexpr APInt::Rounding up = APInt::Rounding::UP;
static constexpr APInt::Rounding down = APInt::Rounding::DOWN;

static constexpr Row rows[] = {
    {"arith.addi", {CK_DEFINE(x + y)}},
    {"arith.subi", {CK_DEFINE(x - y)}},
    {"arith.muli", {CK_DEFINE(x * y)}},
    {"arith.addui_extended",
     {CK_DEFINE(x + y), CK_DEFINE(APInt(1, (x + y).ult(x)))}},
    {"arith.mulsi_extended", {CK_DEFINE(x * y), CK_DEFINE(ops::mulhs(x, y))}},
    {"arith.mului_extended", {CK_DEFINE(x * y), CK_DEFINE(ops::mulhu(x, y))}},
    {"arith.divsi", {CK_UNLESS(cannotDivide(x, y), x.sdiv(y))}},
    {"arith.divui", {CK_UNLESS(y.isZero(), x.udiv(y))}},
    {"arith.ceildivsi",
     {CK_UNLESS(cannotDivide(x, y), ops::RoundingSDiv(x, y, up))}},
    {"arith.ceildivui", {CK_UNLESS(y.isZero(), ops::RoundingUDiv(x, y, up))}},
    {"arith.floordivsi",
     {CK_UNLESS(cannotDivide(x, y), ops::RoundingSDiv(x, y, down))}},
    {"arith.remsi", {CK_UNLESS(y.isZero(), x.srem(y))}},
    {"arith.remui", {CK_UNLESS(y.isZero(), x.urem(y))}},
    {"arith.andi", {CK_DEFINE(x & y)}},
    {"arith.ori", {CK_DEFINE(x | y)}},
    {"arith.xori", {CK_DEFINE(x ^ y)}},
    {"arith.shli", {CK_UNLESS(cannotShift(y), x.shl(y))}},
    {"arith.shrsi", {CK_UNLESS(cannotShift(y), x.ashr(y))}},
    {"arith.shrui", {CK_UNLESS(cannotShift(y), x.lshr(y))}},
    {"arith.maxsi", {CK_DEFINE(ops::smax(x, y))}},
    {"arith.maxui", {CK_DEFINE(ops::umax(x, y))}},
    {"arith.minsi", {CK_DEFINE(ops::smin(x, y))}},
    {"arith.minui", {CK_DEFINE(ops::umin(x, y))}},
    {"arith.select", {CK_DEFINE(x.isZero() ? z : y)}},
    {"arith.bitcast", {CK_DEFINE(x)}},
    {"arith.extui", {CK_DEFINE(x)}},
    {"arith.index_castui", {CK_DEFINE(x)}},
    {"arith.extsi", {CK_DEFINE(x.sext(64))}},
    {"arith.index_cast", {CK_DEFINE(x.sext(64))}},
    {"math.absi", {CK_DEFINE(x.abs())}},
    {"math.ctlz", {CK_DEFINE(APInt(64, x.countl_zero()))}},
    {"math.cttz", {CK_DEFINE(APInt(64, x.countr_zero()))}},
    {"math.ctpop", {CK_DEFINE(APInt(64, x.popcount()))}},
    {"math.ipowi", {CK_UNLESS(x.isZero() && y.isNegative(), power(x, y))}},
};

#undef CK_UNLESS
#undef CK_DEFINE

static Definition getDefinition(OpResult result) {
  if (auto compare = dyn_cast<arith::CmpIOp>(result.getOwner()))
    return [predicate = compare.getPredicate()](Integer x, Integer y, Integer) {
      return APInt(1, arith::applyCmpPredicate(predicate, x, y));
    };
  for (const Row &row : rows)
    if (row.name == result.getOwner()->getName().getStringRef())
      return row.definitions[result.getResultNumber()];
  return nullptr;
}

static APInt toBits(unsigned width, int64_t value) {
  return APInt(width, value, /*isSigned=*/false, /*implicitTrunc=*/true);
}

static Interval inferRange(OpResult result, ArrayRef<unsigned> widths,
                           const Operands &operands) {
  SmallVector<ConstantIntRanges, 3> ranges;
  for (auto [width, operand] : llvm::zip(widths, operands)) {
    auto [umin, umax] = operand->getRange(width, /*isSigned=*/false);
    auto [smin, smax] = operand->getRange(width, /*isSigned=*/true);
    ranges.emplace_back(toBits(width, umin), toBits(width, umax),
                        toBits(width, smin), toBits(width, smax));
  }

  Interval interval = Interval::unbounded();
  auto keepNarrowerReading = [&](Value value, const ConstantIntRanges &range) {
    if (value != result)
      return;
    if ((range.umax() - range.umin()).ult(range.smax() - range.smin()) &&
        range.umax().isIntN(63))
      interval = Interval::integer(range.umin().getZExtValue(),
                                   range.umax().getZExtValue());
    else
      interval = Interval::integer(range.smin().getSExtValue(),
                                   range.smax().getSExtValue());
  };
  if (auto op = dyn_cast<InferIntRangeInterface>(result.getOwner()))
    op.inferResultRangesFromOptional(
        llvm::to_vector_of<IntegerValueRange, 3>(ranges),
        [&](Value value, const IntegerValueRange &range) {
          if (!range.isUninitialized())
            keepNarrowerReading(value, range.getValue());
        });
  return interval;
}

Rule ck::getIntegerRule(OpResult result) {
  // An interval stands for its numbers modulo any smaller power of two, too.
  if (isa<arith::TruncIOp>(result.getOwner()))
    return [](const Operands &operands) { return *operands[0]; };

  Definition definition = getDefinition(result);
  if (!definition)
    return nullptr;
  auto widths =
      llvm::map_to_vector<3>(result.getOwner()->getOperandTypes(), getWidth);
  return [=](const Operands &operands) {
    APInt values[3];
    for (auto [value, width, operand] : llvm::zip(values, widths, operands)) {
      if (operand->min != operand->max)
        return inferRange(result, widths, operands);
      value = toBits(width, operand->min);
    }
    Result value = definition(values[0], values[1], values[2]);
    return value ? Interval::integer(value->getZExtValue())
                 : Interval::poison();
  };
}
