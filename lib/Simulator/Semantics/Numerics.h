//===- Numerics.h - Arithmetic as the hardware does it ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_NUMERICS_H
#define CK_SIMULATOR_SEMANTICS_NUMERICS_H

#include "Semantics/Types.h"

#include <cmath>
#include <limits>

namespace ck::sim {

inline F32 widen(F16 value) { return value; }
inline F32 widen(BF16 value) { return fromBits<F32>(U32(value.bits) << 16); }
inline F32 widen(F32 value) { return value; }
inline F64 widen(F64 value) { return value; }

/// Rounds to nearest even.
template <typename T>
T narrow(F32 value) {
  if constexpr (std::is_same_v<T, BF16>) {
    U32 bits = toBits(value);
    return {U16(std::isnan(value) ? bits >> 16 | 0x40
                                  : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else {
    return T(value);
  }
}

F16 narrowTowardZero(F32 value);

/// Returns the bits of the exponent field of a 16- or 32-bit float, or of the
/// upper word of a 64-bit one.
constexpr U32 getExponentMask(Type type) {
  if (type.bits == 16)
    return type.kind == Type::Float ? 0x7c00 : 0x7f80;
  return type.bits == 32 ? 0x7f800000 : 0x7ff00000;
}

template <typename T>
T flushDenormal(T value) {
  static_assert(sizeof(T) <= 4);
  U32 bits = toBits(value);
  return fromBits<T>(bits & getExponentMask(kTypeOf<T>)
                         ? bits
                         : bits & 1u << (sizeof(T) * 8 - 1));
}

template <typename T>
T saturate(I64 value) {
  return std::clamp<I64>(value, std::numeric_limits<T>::min(),
                         std::numeric_limits<T>::max());
}

/// Converts toward zero, with saturation. NaN gives 0.
template <typename T>
T toInteger(F64 value) {
  return std::isnan(value)
             ? 0
             : T(std::clamp<F64>(value, std::numeric_limits<T>::min(),
                                 std::numeric_limits<T>::max()));
}

/// The lesser operand, where -0 is less than 0 and a NaN loses.
template <typename T>
T minNumber(T a, T b) {
  if (a == b)
    return fromBits<T>(toBits(a) | toBits(b));
  return a < b || std::isnan(widen(b)) ? a : b;
}

template <typename T>
T maxNumber(T a, T b) {
  if (a == b)
    return fromBits<T>(toBits(a) & toBits(b));
  return a > b || std::isnan(widen(b)) ? a : b;
}

/// Searches that give -1 if they find nothing.
template <typename T>
U32 findFirstOne(T value) {
  return value ? std::countr_zero(value) : -1;
}
template <typename T>
U32 countLeadingZeros(T value) {
  return value ? std::countl_zero(value) : -1;
}
template <typename T>
U32 countLeadingSigns(T value) {
  return countLeadingZeros<BitsOf<T>>(value < 0 ? ~value : value);
}

/// Outcomes of a comparison, as bits. A predicate is a set of them.
enum Relation : U32 { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T>
bool satisfies(T a, T b, U32 predicate) {
  return predicate & (a < b    ? Less
                      : a == b ? Equal
                      : a > b  ? Greater
                               : Unordered);
}

/// A float format of at most 8 bits.
struct SmallFloat {
  enum Specials {
    /// Infinities and NaNs as in IEEE 754.
    Ieee,
    /// No infinity. All ones in exponent and mantissa is a NaN.
    NanOnly,
    /// No infinity. What would be -0 is the NaN.
    NegativeZeroIsNan,
    AllFinite,
  };

  unsigned exponentBits;
  unsigned mantissaBits;
  int bias;
  Specials specials;

  unsigned getBits() const { return 1 + exponentBits + mantissaBits; }
  F32 decode(U32 bits) const;
  /// Rounds to nearest even. A value that is too large gives the largest one if
  /// `saturating`, and otherwise infinity or NaN where the format has them.
  U32 encode(F64 value, bool saturating) const;
};

inline constexpr SmallFloat kE4M3 = {4, 3, 7, SmallFloat::NanOnly};
inline constexpr SmallFloat kE5M2 = {5, 2, 15, SmallFloat::Ieee};
inline constexpr SmallFloat kE4M3Fnuz = {4, 3, 8,
                                         SmallFloat::NegativeZeroIsNan};
inline constexpr SmallFloat kE5M2Fnuz = {5, 2, 16,
                                         SmallFloat::NegativeZeroIsNan};
inline constexpr SmallFloat kE2M3 = {2, 3, 1, SmallFloat::AllFinite};
inline constexpr SmallFloat kE3M2 = {3, 2, 3, SmallFloat::AllFinite};
inline constexpr SmallFloat kE2M1 = {2, 1, 1, SmallFloat::AllFinite};
/// A format of scales, whose byte leaves the sign out.
inline constexpr SmallFloat kE5M3 = {5, 3, 15, SmallFloat::NanOnly};

/// Returns the power of two that an 8-bit exponent stands for.
inline F64 decodeScale(U8 exponent) {
  return exponent == 0xff ? NAN : std::ldexp(1.0, exponent - 127);
}

/// The steps of a division, as v_div_scale, v_div_fmas and v_div_fixup do them.
template <typename T>
Flagged<T> scaleForDivision(T value, T denominator, T numerator);
template <typename T>
T fmaAndUnscale(T a, T b, T c, bool wasScaled);
template <typename T>
T fixUpQuotient(T quotient, T denominator, T numerator);

/// Returns 53 bits of 2/pi, for reducing `value` as the argument of a sine.
F64 getTwoOverPiSegment(F64 value, unsigned segment);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_NUMERICS_H
