//===- Types.h - The types of operands --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// An opcode's semantics is a lambda on plain values. The types of its
// parameters and of its result say how its operands are read and written.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_TYPES_H
#define CK_SIMULATOR_SEMANTICS_TYPES_H

#include "Options.h"
#include "Syntax.h"

#include <type_traits>

namespace ck::sim {

using U8 = uint8_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using F16 = _Float16;
using F32 = float;
using F64 = double;

struct BF16 {
  U16 bits;
};

/// Two values that share an operand.
template <typename T>
struct Pair {
  T low;
  T high;
};

/// A result with one more bit, for SCC or a lane mask. A `bool` alone is such a
/// bit, as a parameter too.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

/// An integer result that wraps to `T`, or saturates if `clamp` is set.
template <typename T>
struct Exact {
  I64 value;
};

/// A parameter that is a constant of the opcode or of a modifier.
struct Immediate {
  U32 value;
};
/// A parameter that is the MODE register.
struct Mode {
  U32 value;
};
/// A parameter that is the lane's index.
struct LaneIndex {
  U32 value;
};

/// A parameter that says which result an approximate instruction gives.
struct Approximation {
  ApproximationMode mode;
  U16 f16ErrorCentiUlps;
};

struct Type {
  enum Kind : uint8_t {
    None,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Flag,
    ImmediateValue,
    ModeValue,
    LaneValue,
    ApproximationValue
  };

  Kind kind = None;
  /// The width of each element.
  uint8_t bits = 0;
  bool isPair = false;

  bool isFloat() const { return kind == Float || kind == BrainFloat; }
  bool isOperand() const { return kind != None && kind < Flag; }
  constexpr unsigned getTotalBits() const { return bits << isPair; }
};

template <typename T>
inline constexpr Type kTypeOf = {
    std::is_signed_v<T> ? Type::Signed : Type::Unsigned, sizeof(T) * 8};
template <>
inline constexpr Type kTypeOf<F16> = {Type::Float, 16};
template <>
inline constexpr Type kTypeOf<F32> = {Type::Float, 32};
template <>
inline constexpr Type kTypeOf<F64> = {Type::Float, 64};
template <>
inline constexpr Type kTypeOf<BF16> = {Type::BrainFloat, 16};
template <>
inline constexpr Type kTypeOf<bool> = {Type::Flag, 1};
template <>
inline constexpr Type kTypeOf<Immediate> = {Type::ImmediateValue, 32};
template <>
inline constexpr Type kTypeOf<Mode> = {Type::ModeValue, 32};
template <>
inline constexpr Type kTypeOf<LaneIndex> = {Type::LaneValue, 32};
template <>
inline constexpr Type kTypeOf<Approximation> = {Type::ApproximationValue, 32};
template <typename T>
inline constexpr Type kTypeOf<Pair<T>> = {kTypeOf<T>.kind, kTypeOf<T>.bits,
                                          true};
template <typename T>
inline constexpr Type kTypeOf<Flagged<T>> = kTypeOf<T>;
template <typename T>
inline constexpr Type kTypeOf<Exact<T>> = kTypeOf<T>;

template <typename T>
inline constexpr bool kIsFlagged = false;
template <typename T>
inline constexpr bool kIsFlagged<Flagged<T>> = true;

template <typename T>
inline constexpr bool kIsPair = false;
template <typename T>
inline constexpr bool kIsPair<Pair<T>> = true;

template <typename T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, U8,
    std::conditional_t<sizeof(T) == 2, U16,
                       std::conditional_t<sizeof(T) == 4, U32, U64>>>;

template <typename T>
[[gnu::always_inline]] inline T fromBits(U64 bits) {
  if constexpr (std::is_same_v<T, bool>)
    return U32(bits) != 0;
  // Loops over pairs are vectorized only if the elements are taken one by one.
  else if constexpr (kIsPair<T>)
    return {fromBits<decltype(T::low)>(bits),
            fromBits<decltype(T::high)>(BitsOf<T>(bits) >> sizeof(T) * 4)};
  else
    return __builtin_bit_cast(T, BitsOf<T>(bits));
}

template <typename T>
[[gnu::always_inline]] inline BitsOf<T> toBits(T value) {
  if constexpr (kIsPair<T>)
    return toBits(value.low) | BitsOf<T>(toBits(value.high)) << sizeof(T) * 4;
  else
    return __builtin_bit_cast(BitsOf<T>, value);
}

/// Returns the bits that a constant operand has where a `type` is expected.
U64 encodeConstant(const Operand &operand, Type type);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_TYPES_H
