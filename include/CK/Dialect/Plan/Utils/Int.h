//===- Int.h - Integer IR, written as C++ -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_UTILS_INT_H
#define CK_DIALECT_PLAN_UTILS_INT_H

#include "mlir/IR/Builders.h"

namespace mlir::ck {

/// An integer that is either known now or an SSA value. Arithmetic on it folds
/// what it can and otherwise emits `arith` ops, with the builder that a value
/// operand came with. A known integer has no type: it takes its partner's.
class Int {
public:
  Int(int64_t constant = 0) : constant(constant) {}
  Int(ImplicitLocOpBuilder &b, Value value);
  /// Of an entry in a list that mixes constants and values.
  static Int of(ImplicitLocOpBuilder &b, OpFoldResult entry);

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  bool is(int64_t number) const { return getConstant() == number; }

  /// The value as `type`, to which it is sign-extended or truncated.
  Value get(ImplicitLocOpBuilder &b, Type type) const;
  Value getIndex(ImplicitLocOpBuilder &b) const {
    return get(b, b.getIndexType());
  }
  Value getBool(ImplicitLocOpBuilder &b) const { return get(b, b.getI1Type()); }
  Int castTo(Type type) const;

  friend Int operator+(Int l, Int r);
  friend Int operator-(Int l, Int r);
  friend Int operator*(Int l, Int r);
  /// For operands that are not negative. A known divisor of 0 counts as 1.
  friend Int operator/(Int l, Int r);
  friend Int operator%(Int l, Int r);
  /// For operands of any sign.
  friend Int floorDiv(Int l, Int r);
  friend Int operator&(Int l, Int r);
  friend Int operator|(Int l, Int r);
  friend Int operator^(Int l, Int r);
  friend Int operator<<(Int l, Int r);
  /// Shifts in zeros.
  friend Int operator>>(Int l, Int r);
  friend Int min(Int l, Int r);
  friend Int max(Int l, Int r);

  /// Comparisons give an i1. `isBelow` is the unsigned one.
  friend Int isEqual(Int l, Int r);
  friend Int isLess(Int l, Int r);
  friend Int isAtMost(Int l, Int r);
  friend Int isBelow(Int l, Int r);
  friend Int operator&&(Int l, Int r);
  friend Int operator!(Int operand);
  /// `type` is needed where both choices may be known.
  friend Int select(Int condition, Int l, Int r, Type type);

private:
  template <typename OpTy, typename Fold, typename... Attrs>
  static Int apply(Int l, Int r, Fold fold, Attrs... attrs);

  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  int64_t constant = 0;
};

Int floorDiv(Int l, Int r);
Int min(Int l, Int r);
Int max(Int l, Int r);
Int isEqual(Int l, Int r);
Int isLess(Int l, Int r);
Int isAtMost(Int l, Int r);
Int isBelow(Int l, Int r);
Int select(Int condition, Int l, Int r, Type type = {});

/// For operands that are not negative.
inline Int ceilDiv(Int l, Int r) { return (l + (r - 1)) / r; }

/// Adds a check to the plan at `b`, unless `condition` is known to hold. Where
/// it is known not to, the message is an error now.
LogicalResult addCheck(ImplicitLocOpBuilder &b, Int condition,
                       const Twine &message, ArrayRef<Int> values);

} // namespace mlir::ck

#endif // CK_DIALECT_PLAN_UTILS_INT_H
