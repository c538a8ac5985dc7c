//===- Numerics.cpp - Arithmetic as the hardware does it ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Numerics.h"

using namespace ck::sim;

U64 ck::sim::encodeConstant(const Operand &operand, Type type) {
  if (operand.kind == Operand::InlineReal) {
    if (type.bits == 64) {
      // The hardware's 1/(2 pi) is one unit below the nearest double.
      bool isInverseTau = std::abs(operand.real - 0.159) < 0.001;
      return isInverseTau ? 0x3fc45f306dc9c882 : toBits(operand.real);
    }
    if (type.bits == 16 && type.kind == Type::Float)
      return toBits(F16(operand.real));
    U32 bits = toBits(F32(operand.real));
    return type.kind == Type::BrainFloat ? bits >> 16 : bits;
  }
  U64 bits = operand.integer;
  if (operand.kind != Operand::Literal || type.bits != 64 || bits >> 32)
    return bits;
  // A literal has only 32 bits.
  if (type.kind == Type::Float)
    return bits << 32;
  return type.kind == Type::Signed ? U64(I32(bits)) : bits;
}

F16 ck::sim::narrowTowardZero(F32 value) {
  auto nearest = F16(value);
  bool roundedAway = std::abs(F32(nearest)) > std::abs(value);
  return fromBits<F16>(toBits(nearest) - roundedAway);
}

//===----------------------------------------------------------------------===//
// Small floats
//===----------------------------------------------------------------------===//

/// Returns the bits of the largest finite value.
static U32 getLargest(const SmallFloat &format) {
  U32 ones = lowBits(format.getBits() - 1);
  if (format.specials == SmallFloat::Ieee)
    return ones - (1 << format.mantissaBits);
  return ones - (format.specials == SmallFloat::NanOnly);
}

F32 SmallFloat::decode(U32 bits) const {
  U32 signBit = 1 << (getBits() - 1);
  U32 magnitude = bits & (signBit - 1);
  U32 mantissa = magnitude & lowBits(mantissaBits);
  int exponent = magnitude >> mantissaBits;
  F32 value = std::ldexp(F32(mantissa | (exponent != 0) << mantissaBits),
                         std::max(exponent, 1) - bias - int(mantissaBits));
  if (magnitude > getLargest(*this))
    value = specials == Ieee && !mantissa ? INFINITY : NAN;
  if (specials == NegativeZeroIsNan && !magnitude && bits & signBit)
    return NAN;
  return bits & signBit ? -value : value;
}

U32 SmallFloat::encode(F64 value, bool saturating) const {
  U32 signBit = 1 << (getBits() - 1);
  U32 sign = std::signbit(value) ? signBit : 0;
  U32 nan = specials == NegativeZeroIsNan ? signBit : sign | (signBit - 1);
  if (std::isnan(value))
    return nan;

  F64 magnitude = std::min(std::abs(value), 0x1p40);
  int exponent = std::max(std::ilogb(magnitude), 1 - bias);
  // A mantissa that rounds up to the next power of two carries by itself.
  U32 bits = ((exponent + bias - 1) << mantissaBits) +
             U32(__builtin_roundeven(
                 std::ldexp(magnitude, int(mantissaBits) - exponent)));
  U32 largest = getLargest(*this);
  if (bits <= largest)
    return specials == NegativeZeroIsNan && !bits ? 0 : sign | bits;
  if (saturating || specials == AllFinite)
    return sign | largest;
  return specials == Ieee ? sign | (largest + 1) : nan;
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

template <typename T>
static int getBiasedExponent(T value) {
  return toBits(std::abs(value)) >> (std::numeric_limits<T>::digits - 1);
}

/// The power of two that keeps a division's intermediate results normal.
template <typename T>
constexpr int kDivisionScale = sizeof(T) == 4 ? 64 : 128;

template <typename T>
Flagged<T> ck::sim::scaleForDivision(T value, T denominator, T numerator) {
  constexpr int kHugeQuotient = sizeof(T) == 4 ? 96 : 768;
  constexpr int kTinyNumerator = sizeof(T) == 4 ? 23 : 53;
  auto isTiny = [](long double number) {
    return number != 0 && std::abs(number) < std::numeric_limits<T>::min();
  };
  T up = std::ldexp(value, kDivisionScale<T>);
  T down = std::ldexp(value, -kDivisionScale<T>);
  if (numerator == 0 || denominator == 0)
    return {NAN, false};
  if (getBiasedExponent(numerator) - getBiasedExponent(denominator) >=
      kHugeQuotient)
    return {value == denominator ? up : value, true};
  if (isTiny(denominator))
    return {up, false};
  bool tinyQuotient = isTiny(static_cast<long double>(numerator) / denominator);
  if (isTiny(1.0L / denominator))
    return {!tinyQuotient || value == denominator ? down : value, tinyQuotient};
  if (tinyQuotient)
    return {value == numerator ? up : value, true};
  return {getBiasedExponent(numerator) <= kTinyNumerator ? up : value, false};
}

template <typename T>
T ck::sim::fmaAndUnscale(T a, T b, T c, bool wasScaled) {
  if (!wasScaled)
    return std::fma(a, b, c);
  if (std::abs(c) >= 2)
    return std::ldexp(std::fma(a, b, c), kDivisionScale<T>);
  // The result may be a denormal, and must be rounded only once.
  using Wide = long double;
  Wide sum = std::fma(Wide(a), Wide(b), Wide(c));
  // Rounding the wide sum to odd makes no false tie.
  int exponent = 0;
  Wide digits =
      std::ldexp(std::frexp(sum, &exponent), std::numeric_limits<Wide>::digits);
  if (Wide error = std::fma(Wide(a), Wide(b), c - sum);
      error != 0 && std::fmod(digits, 2) == 0)
    sum = std::nextafter(sum, error * INFINITY);
  return T(std::ldexp(sum, -kDivisionScale<T>));
}

template <typename T>
T ck::sim::fixUpQuotient(T quotient, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  if (!std::isfinite(numerator) || !std::isfinite(denominator) ||
      numerator == 0 || denominator == 0)
    return numerator / denominator;
  T magnitude = std::isnan(quotient) ? Limits::infinity() : std::abs(quotient);
  if (getBiasedExponent(numerator) - getBiasedExponent(denominator) <
      Limits::min_exponent - Limits::digits - 1)
    magnitude = 0;
  return std::signbit(numerator) != std::signbit(denominator) ? -magnitude
                                                              : magnitude;
}

template Flagged<F32> ck::sim::scaleForDivision(F32, F32, F32);
template Flagged<F64> ck::sim::scaleForDivision(F64, F64, F64);
template F32 ck::sim::fmaAndUnscale(F32, F32, F32, bool);
template F64 ck::sim::fmaAndUnscale(F64, F64, F64, bool);
template F32 ck::sim::fixUpQuotient(F32, F32, F32);
template F64 ck::sim::fixUpQuotient(F64, F64, F64);

F64 ck::sim::getTwoOverPiSegment(F64 value, unsigned segment) {
  static constexpr U64 kFraction[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
      0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c,
      0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08,
      0x56033046fc7b6bab};
  constexpr int kKnownBits = 1201;
  int exponent = getBiasedExponent(value);
  int skipped = segment % 32 * 53 + std::max(exponent - 1077, 0);
  U64 bits = 0;
  for (int at = skipped; at < skipped + 53; ++at)
    bits = bits << 1 |
           (at < kKnownBits && kFraction[at / 64] >> (63 - at % 64) & 1);
  return std::ldexp(F64(bits), -53 - skipped + (exponent >= 1968 ? 128 : 0));
}
