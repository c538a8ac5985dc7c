//===- Int.cpp - Integer IR, written as C++ -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/IR/Plan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::ck {

Int::Int(ImplicitLocOpBuilder &b, Value value) : builder(&b), value(value) {
  if (std::optional<int64_t> known = getConstantIntValue(value))
    *this = value.getType().isInteger(1) ? *known != 0 : *known;
}

Int Int::of(ImplicitLocOpBuilder &b, OpFoldResult entry) {
  if (auto value = dyn_cast<Value>(entry))
    return {b, value};
  return *getConstantIntValue(entry);
}

Value Int::get(ImplicitLocOpBuilder &b, Type type) const {
  if (!value)
    return createInteger(b, type, constant);
  Type from = value.getType();
  if (from.isIndex() != type.isIndex())
    return arith::IndexCastOp::create(b, type, value);
  return convertElement(b, value, from, type);
}

Int Int::castTo(Type type) const {
  return value ? Int(*builder, get(*builder, type)) : *this;
}

template <typename OpTy, typename Fold, typename... Attrs>
Int Int::apply(Int l, Int r, Fold fold, Attrs... attrs) {
  if (!l.value && !r.value)
    return int64_t(fold(l.constant, r.constant));
  const Int &typed = l.value ? l : r;
  ImplicitLocOpBuilder &b = *typed.builder;
  Type type = typed.value.getType();
  Value lhs = l.get(b, type), rhs = r.get(b, type);
  return Int(b, OpTy::create(b, attrs..., lhs, rhs));
}

// Known integers wrap as the ops do, so they fold as unsigned numbers.

Int operator+(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return l.is(0) ? r : l;
  return Int::apply<arith::AddIOp>(l, r, std::plus<uint64_t>());
}

Int operator-(Int l, Int r) {
  return r.is(0) ? l : Int::apply<arith::SubIOp>(l, r, std::minus<uint64_t>());
}

Int operator*(Int l, Int r) {
  if (l.is(0) || r.is(1))
    return l;
  if (l.is(1) || r.is(0))
    return r;
  return Int::apply<arith::MulIOp>(l, r, std::multiplies<uint64_t>());
}

Int operator/(Int l, Int r) {
  if (l.is(0) || r.is(0) || r.is(1))
    return l;
  return Int::apply<arith::DivUIOp>(l, r, std::divides<>());
}

Int operator%(Int l, Int r) {
  if (l.is(0) || r.is(0) || r.is(1))
    return 0;
  return Int::apply<arith::RemUIOp>(l, r, std::modulus<>());
}

Int floorDiv(Int l, Int r) {
  if (l.is(0) || r.is(0) || r.is(1))
    return l;
  return Int::apply<arith::FloorDivSIOp>(
      l, r, llvm::divideFloorSigned<int64_t, int64_t>);
}

Int operator&(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return 0;
  return Int::apply<arith::AndIOp>(l, r, std::bit_and<>());
}

Int operator|(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return l.is(0) ? r : l;
  return Int::apply<arith::OrIOp>(l, r, std::bit_or<>());
}

Int operator^(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return l.is(0) ? r : l;
  return Int::apply<arith::XOrIOp>(l, r, std::bit_xor<>());
}

Int operator<<(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return l;
  return Int::apply<arith::ShLIOp>(
      l, r, [](uint64_t a, uint64_t b) { return a << b; });
}

Int operator>>(Int l, Int r) {
  if (l.is(0) || r.is(0))
    return l;
  return Int::apply<arith::ShRUIOp>(
      l, r, [](uint64_t a, uint64_t b) { return a >> b; });
}

Int min(Int l, Int r) {
  return Int::apply<arith::MinSIOp>(l, r, std::ranges::min);
}

Int max(Int l, Int r) {
  return Int::apply<arith::MaxSIOp>(l, r, std::ranges::max);
}

Int isEqual(Int l, Int r) {
  if (l.value && l.value == r.value)
    return 1;
  return Int::apply<arith::CmpIOp>(l, r, std::equal_to<>(),
                                   arith::CmpIPredicate::eq);
}

Int isLess(Int l, Int r) {
  return Int::apply<arith::CmpIOp>(l, r, std::less<>(),
                                   arith::CmpIPredicate::slt);
}

Int isAtMost(Int l, Int r) {
  return Int::apply<arith::CmpIOp>(l, r, std::less_equal<>(),
                                   arith::CmpIPredicate::sle);
}

Int isBelow(Int l, Int r) {
  return Int::apply<arith::CmpIOp>(l, r, std::less<uint64_t>(),
                                   arith::CmpIPredicate::ult);
}

Int operator&&(Int l, Int r) {
  if (l.is(1) || r.is(1))
    return l.is(1) ? r : l;
  return l & r;
}

Int operator!(Int operand) { return operand ^ 1; }

Int select(Int condition, Int l, Int r, Type type) {
  if (!condition.value)
    return condition.constant ? l : r;
  if (!type)
    type = (l.value ? l : r).value.getType();
  ImplicitLocOpBuilder &b = *condition.builder;
  Value lhs = l.get(b, type), rhs = r.get(b, type);
  return Int(b, arith::SelectOp::create(b, condition.value, lhs, rhs));
}

LogicalResult addCheck(ImplicitLocOpBuilder &b, Int condition,
                       const Twine &message, ArrayRef<Int> values) {
  if (condition.is(1))
    return success();
  std::string text = message.str();
  SmallVector<Value> unknown;
  size_t position = 0;
  for (Int value : values) {
    position = text.find("{}", position);
    if (std::optional<int64_t> known = value.getConstant()) {
      text.replace(position, 2, std::to_string(*known));
    } else {
      unknown.push_back(value.getIndex(b));
      position += 2;
    }
  }
  if (condition.is(0) && unknown.empty())
    return b.emitError(text);
  plan::CheckOp::create(b, condition.getBool(b), text, unknown);
  return success();
}

} // namespace mlir::ck
