//===- Interval.cpp - The values that an element may have -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Reference/Interval.h"

#include "CK/Runtime/Value.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

using namespace mlir::ck;

Interval Interval::decode(CKType type, uint64_t bits) {
  return ckrt::isFloat(type) ? real(FloatFormat::get(type).decode(bits))
                             : integer(bits);
}

std::pair<int64_t, int64_t> Interval::getRange(unsigned width,
                                               bool isSigned) const {
  uint64_t mask = llvm::maxUIntN(width);
  uint64_t least = isSigned ? llvm::minIntN(width) : 0;
  uint64_t start = (uint64_t(min) - least) & mask;
  uint64_t length = uint64_t(max) - uint64_t(min);
  if (length > mask - start)
    return {least, least + mask};
  return {least + start, least + start + length};
}

Interval Interval::toReals(unsigned width, bool isSigned,
                           const FloatFormat &format) const {
  auto convert = [&](int64_t value) {
    bool negative = isSigned && value < 0;
    uint64_t magnitude = negative ? -uint64_t(value) : value;
    // Folding the low bits into one keeps a double from rounding first.
    if (format.width < 64 && magnitude >> 53 && magnitude & 0x7FF)
      magnitude = (magnitude & ~uint64_t(0x7FF)) | 0x800;
    return negative ? -double(magnitude) : double(magnitude);
  };
  auto [least, greatest] = getRange(width, isSigned);
  return real(convert(least)).include(convert(greatest)).round(format);
}

Interval Interval::round(const FloatFormat &format,
                         llvm::RoundingMode mode) const {
  Interval result = {.nan = nan};
  if (!hasNumbers())
    return result;
  result.include(format.round(lo, mode));
  if (!precedes(lo, hi))
    return result;
  result.include(format.round(hi, mode));
  // Where an end overflows to NaN, the numbers before it remain.
  if (!format.hasInfinity && result.nan) {
    for (double edge : {-format.largest, format.largest})
      if (lo <= edge && edge <= hi)
        result.include(edge);
  }
  return result;
}

Interval Interval::saturate(const FloatFormat &format) const {
  Interval result = *this;
  if (hasNumbers()) {
    result.lo = std::clamp(lo, -format.largest, format.largest);
    result.hi = std::clamp(hi, -format.largest, format.largest);
  }
  return result.round(format);
}

bool Interval::contains(CKType type, uint64_t bits) const {
  if (!ckrt::isFloat(type))
    return ((bits - uint64_t(min)) & llvm::maxUIntN(ckrt::getBitWidth(type))) <=
           uint64_t(max) - uint64_t(min);
  return has(FloatFormat::get(type).decode(bits));
}

bool Interval::isUnbounded(CKType type) const {
  if (!ckrt::isFloat(type))
    return uint64_t(max) - uint64_t(min) >=
           llvm::maxUIntN(ckrt::getBitWidth(type));
  double largest = FloatFormat::get(type).largest;
  return lo <= -largest && hi >= largest;
}

std::pair<double, double> Interval::getEnds(CKType type) const {
  if (ckrt::isFloat(type))
    return hasNumbers() ? std::pair(lo, hi)
                        : std::pair<double, double>(NAN, NAN);
  return getRange(ckrt::getBitWidth(type),
                  type != CKTypeUI8 && type != CKTypeUI4 && type != CKTypeI1);
}
