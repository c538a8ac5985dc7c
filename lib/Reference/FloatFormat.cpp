//===- FloatFormat.cpp - Floats of any width, in a double -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Reference/FloatFormat.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>

using namespace mlir::ck;
using llvm::APFloat;
using llvm::RoundingMode;

FloatFormat::FloatFormat(const llvm::fltSemantics &semantics)
    : width(APFloat::semanticsSizeInBits(semantics)),
      precision(APFloat::semanticsPrecision(semantics)),
      minExponent(APFloat::semanticsMinExponent(semantics)),
      largest(APFloat::getLargest(semantics).convertToDouble()),
      smallestNormal(std::ldexp(1.0, minExponent)),
      hasInfinity(APFloat::semanticsHasInf(semantics)),
      hasNegativeZero(
          !isExponent() &&
          APFloat::getZero(semantics, /*Negative=*/true).isNegative()),
      nanBits(APFloat::semanticsHasNaN(semantics)
                  ? APFloat::getNaN(semantics).bitcastToAPInt().getZExtValue()
                  : 0) {}

const FloatFormat &FloatFormat::get(CKType type) {
  static const FloatFormat formats[] = {FloatFormat(APFloat::IEEEdouble()),
                                        FloatFormat(APFloat::IEEEsingle()),
                                        FloatFormat(APFloat::IEEEhalf()),
                                        FloatFormat(APFloat::BFloat()),
                                        FloatFormat(APFloat::Float8E4M3FNUZ()),
                                        FloatFormat(APFloat::Float8E5M2FNUZ()),
                                        FloatFormat(APFloat::Float8E4M3FN()),
                                        FloatFormat(APFloat::Float8E5M2())};
  static const FloatFormat e2m1(APFloat::Float4E2M1FN());
  static const FloatFormat e8m0(APFloat::Float8E8M0FNU());
  if (type == CKTypeF4E2M1FN || type == CKTypeF8E8M0FNU)
    return type == CKTypeF4E2M1FN ? e2m1 : e8m0;
  assert(size_t(type) < std::size(formats) && "not a float type");
  return formats[type];
}

static int getExponent(double value) {
  return int(std::bit_cast<uint64_t>(value) >> 52 & 0x7FF) - 1023;
}

static double getPowerOfTwo(int exponent) {
  return exponent < -1022
             ? std::ldexp(1.0, exponent)
             : std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

double FloatFormat::getUlp(double value) const {
  return getPowerOfTwo(std::max(getExponent(value), minExponent) - precision +
                       1);
}

static double roundToInteger(double value, RoundingMode mode) {
  switch (mode) {
  case RoundingMode::TowardZero:
    return std::trunc(value);
  case RoundingMode::TowardPositive:
    return std::ceil(value);
  case RoundingMode::TowardNegative:
    return std::floor(value);
  case RoundingMode::NearestTiesToAway:
    return std::round(value);
  default:
    return std::rint(value);
  }
}

double FloatFormat::round(double value, RoundingMode mode) const {
  if (width == 64 || std::isnan(value))
    return value;
  if (width == 32 && mode == RoundingMode::NearestTiesToEven)
    return float(value);
  if (std::isfinite(value)) {
    double ulp = getUlp(value);
    double rounded = roundToInteger(value / ulp, mode) * ulp;
    if (std::abs(rounded) <= largest)
      return rounded == 0 && !hasNegativeZero ? 0 : rounded;
    // A mode that would not round this sign up never overflows.
    if (roundToInteger(std::copysign(0.75, value), mode) == 0)
      return std::copysign(largest, value);
  }
  if (width == 4)
    return std::copysign(largest, value);
  return hasInfinity ? std::copysign(INFINITY, value) : NAN;
}

uint64_t FloatFormat::encode(double value) const {
  if (width == 64)
    return std::bit_cast<uint64_t>(value);
  if (std::isnan(value))
    return nanBits;
  if (isExponent())
    return getExponent(value) - minExponent;
  uint64_t sign = uint64_t(std::signbit(value)) << (width - 1);
  if (std::isinf(value))
    return sign | (encode(largest) + 1);
  // The leading bit of a normal number carries into the exponent's field.
  uint64_t exponent = std::max(getExponent(value), minExponent) - minExponent;
  return sign | ((exponent << (precision - 1)) +
                 uint64_t(std::abs(value) / getUlp(value)));
}

double FloatFormat::decode(uint64_t bits) const {
  if (width == 64)
    return std::bit_cast<double>(bits);
  if (isExponent())
    return uint8_t(bits) == nanBits
               ? NAN
               : getPowerOfTwo(uint8_t(bits) + minExponent);
  uint64_t signBit = uint64_t(1) << (width - 1);
  uint64_t leadingBit = uint64_t(1) << (precision - 1);
  uint64_t fraction = bits & (leadingBit - 1);
  int exponent = (bits & (signBit - 1)) >> (precision - 1);
  double magnitude =
      double(exponent ? fraction | leadingBit : fraction) *
      getPowerOfTwo(std::max(exponent, 1) + minExponent - precision);
  if (magnitude > largest)
    magnitude = hasInfinity && !fraction ? INFINITY : NAN;
  if (!(bits & signBit))
    return magnitude;
  return magnitude == 0 && !hasNegativeZero ? NAN : -magnitude;
}
