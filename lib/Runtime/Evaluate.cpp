//===- Evaluate.cpp - The arithmetic of a launch plan ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Call.h"

#include <algorithm>
#include <bit>
#include <numeric>

using namespace ckrt;

static int64_t getAlignment(const CKValue &tensor) {
  return int64_t(1) << std::countr_zero(uintptr_t(tensor.data) | maxAlignment);
}

/// Only an axis that is never stepped along gets here with a negative stride.
static int64_t getStride(const CKValue &tensor, int64_t axis) {
  return std::max<int64_t>(tensor.strides[axis], 0);
}

static uint64_t getMagnitude(int64_t x) { return x < 0 ? -uint64_t(x) : x; }

/// Applies an operation on two values. Returns nothing on overflow.
static std::optional<int64_t> combine(Opcode opcode, int64_t x, int64_t y) {
  int64_t result = 0;
  auto unless = [&](bool overflow) {
    return overflow ? std::nullopt : std::optional(result);
  };
  switch (opcode) {
  case Opcode::Add:
    return unless(__builtin_add_overflow(x, y, &result));
  case Opcode::Sub:
    return unless(__builtin_sub_overflow(x, y, &result));
  case Opcode::Mul:
    return unless(__builtin_mul_overflow(x, y, &result));
  case Opcode::Min:
    return std::min(x, y);
  case Opcode::Max:
    return std::max(x, y);
  case Opcode::And:
    return x & y;
  case Opcode::Or:
    return x | y;
  case Opcode::Xor:
    return x ^ y;
  case Opcode::Div:
  case Opcode::CeilDiv:
    if (y == 0 || (x == INT64_MIN && y == -1))
      return unless(y != 0);
    return x / y + (opcode == Opcode::CeilDiv && x % y && (x < 0) == (y < 0));
  case Opcode::Rem:
    return y == 0 || y == -1 ? 0 : x % y;
  case Opcode::Eq:
    return x == y;
  case Opcode::Ne:
    return x != y;
  case Opcode::Lt:
    return x < y;
  case Opcode::Le:
    return x <= y;
  case Opcode::Gcd:
    result = std::gcd(getMagnitude(x), getMagnitude(y));
    return unless(result < 0);
  default:
    __builtin_unreachable();
  }
}

static int64_t getMagicNumber(Opcode opcode, int64_t value) {
  uint64_t divisor = std::clamp<int64_t>(value, 1, int64_t(1) << 31);
  int shift = std::bit_width(divisor - 1);
  if (opcode == Opcode::MagicShift)
    return shift;
  return (((uint64_t(1) << shift) - divisor) << 32) / divisor + 1;
}

void Call::evaluate(std::span<const CKValue> given) {
  results = given;
  numValid = function.values.size();
  evaluate(0, numValid);
}

void Call::evaluate(size_t first, size_t end) {
  auto compute = [&](const Expression &expression) -> std::optional<int64_t> {
    auto [x, y, z] = expression.operands;
    switch (expression.opcode) {
    case Opcode::Const:
      return x;
    case Opcode::Dim:
      return arguments[x].shape[y];
    case Opcode::Stride:
      return getStride(arguments[x], y);
    case Opcode::ResultStride:
      return getStride(results[x], y);
    case Opcode::Alignment:
      return getAlignment(arguments[x]);
    case Opcode::ResultAlignment:
      return getAlignment(results[x]);
    case Opcode::InPlace: {
      std::optional<uint32_t> alias = function.results[x].alias;
      return alias && results[x].data &&
             results[x].data == arguments[*alias].data;
    }
    case Opcode::Scalar:
      return getInteger(arguments[x]);
    case Opcode::ComputeUnits:
      return computeUnits;
    case Opcode::Counter:
      return 0;
    case Opcode::Select:
      return values[x] ? values[y] : values[z];
    case Opcode::MagicShift:
    case Opcode::MagicMultiplier:
      return getMagicNumber(expression.opcode, values[x]);
    default:
      return combine(expression.opcode, values[x], values[y]);
    }
  };

  for (size_t i = first; i < end; ++i) {
    std::optional<int64_t> value = compute(function.values[i]);
    values[i] = value.value_or(0);
    if (!value)
      numValid = std::min(numValid, i);
  }
}
