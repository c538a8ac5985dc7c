//===- Interval.h - The values that an element may have ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_REFERENCE_INTERVAL_H
#define CK_REFERENCE_INTERVAL_H

#include "CK/Reference/FloatFormat.h"

#include <cmath>
#include <utility>

namespace mlir::ck {

/// Whether `x` is less than `y`, where -0 is less than +0.
inline bool precedes(double x, double y) {
  return x == y ? std::signbit(x) && !std::signbit(y) : x < y;
}

/// The values that a correct kernel may give for one scalar. The scalar's type
/// is known from elsewhere, and says which fields count.
struct Interval {
  /// A float lies in [lo, hi], which may be empty, or is NaN if `nan` is set.
  /// The ends tell -0 from +0, and [-0, +0] admits both.
  double lo = INFINITY, hi = -INFINITY;
  bool nan = false;
  /// An integer of w bits is congruent modulo 2^w to a number in [min, max].
  int64_t min = 0, max = 0;
  /// Poison is unbounded, and so is all that is computed from it.
  bool isPoison = false;
  /// An element of a `tensor.empty` that nothing has stored. It is unbounded.
  bool isUnwritten = false;

  static Interval real(double value) { return Interval().include(value); }
  static Interval integer(int64_t min, int64_t max) {
    return {.min = min, .max = max};
  }
  static Interval integer(int64_t value) { return integer(value, value); }
  /// Every value of every type.
  static Interval unbounded() {
    return {-INFINITY, INFINITY, true, INT64_MIN, INT64_MAX};
  }

  static Interval poison() {
    Interval any = unbounded();
    any.isPoison = true;
    return any;
  }

  static Interval unwritten() {
    Interval any = unbounded();
    any.isUnwritten = true;
    return any;
  }

  /// The scalar whose bits are in the low bytes of `bits`.
  static Interval decode(CKType type, uint64_t bits);

  Interval &include(double value) {
    nan |= std::isnan(value);
    lo = precedes(value, lo) ? value : lo;
    hi = precedes(hi, value) ? value : hi;
    return *this;
  }
  Interval &include(const Interval &reals) {
    nan |= reals.nan;
    return reals.hasNumbers() ? include(reals.lo).include(reals.hi) : *this;
  }

  bool hasNumbers() const { return lo <= hi; }
  bool isOneNumber() const { return hasNumbers() && !precedes(lo, hi) && !nan; }
  bool has(double value) const {
    return std::isnan(value) ? nan
                             : !precedes(value, lo) && !precedes(hi, value);
  }
  /// The same, with both zeros if it has either.
  Interval withBothZeros() const {
    return lo <= 0 && 0 <= hi ? Interval(*this).include(-0.0).include(0.0)
                              : *this;
  }

  /// The least and the greatest integer, read as signed or as unsigned numbers
  /// of `width` bits. Unsigned ones of 64 bits are given as their bits.
  std::pair<int64_t, int64_t> getRange(unsigned width, bool isSigned) const;

  /// The integers, as floats that are rounded once to `format`.
  Interval toReals(unsigned width, bool isSigned,
                   const FloatFormat &format) const;

  /// The floats after a cast to `format`, or after one that saturates.
  Interval
  round(const FloatFormat &format,
        llvm::RoundingMode mode = llvm::RoundingMode::NearestTiesToEven) const;
  Interval saturate(const FloatFormat &format) const;

  /// For an element of `type`, with the bits `bits`.
  bool contains(CKType type, uint64_t bits) const;
  bool isUnbounded(CKType type) const;

  /// The ends as a user of `type` reads them. A lone NaN has NaN for both.
  std::pair<double, double> getEnds(CKType type) const;
};

} // namespace mlir::ck

#endif // CK_REFERENCE_INTERVAL_H
