//===- Folds.h - The bounds of ck.fold --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_FOLDS_H
#define CK_LIB_REFERENCE_FOLDS_H

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Reference/Interval.h"

#include <bit>

namespace mlir::ck {

/// The relative error of one addition or multiplication: a whole unit in the
/// last place. In f64, the reference's own sums are as inexact as a kernel's.
inline double getErrorUnit(const FloatFormat &format) {
  return format.getUlp(1) * (format.width == 64 ? 2 : 1);
}

/// How large a partial sum of `count` terms may be in a kernel's order, if
/// `peak` is the largest in ours. See docs/numerics.md.
inline double boundPartialSum(double magnitude, double peak, double count) {
  return std::min(magnitude, peak + 2 * magnitude / std::sqrt(count));
}

/// The greatest power of two that divides `value`, or infinity for 0.
inline double getLowestBit(double value) {
  auto bits = std::bit_cast<uint64_t>(std::abs(value));
  if (bits == 0)
    return INFINITY;
  return bits << 12 == 0
             ? std::abs(value)
             : std::abs(value) - std::bit_cast<double>(bits & (bits - 1));
}

/// Limits the rounding error of a sum whose terms are all multiples of
/// `quantum`. While a float holds each multiple up to `partialSum`, there is
/// nothing to round. See docs/numerics.md for the half that is still allowed.
inline double limitRounding(double error, double quantum, double partialSum) {
  return partialSum <= 0x1p22 * quantum ? std::min(error, quantum / 2) : error;
}

/// How far a sum of `count` products may be from the exact one. `magnitude`
/// includes the `radius` of the terms, and `quantum` divides their middles.
inline double boundProductError(const FloatFormat &format, double magnitude,
                                double radius, double peak, double count,
                                double quantum) {
  double partialSum = boundPartialSum(magnitude, peak + radius, count);
  return radius + 2 * count * format.smallestNormal +
         limitRounding(getErrorUnit(format) * (magnitude + count * partialSum),
                       radius == 0 ? quantum : 0, partialSum);
}

/// What wgmma adds to that for 8-bit floats. Each instruction cuts its 32
/// terms, its accumulator and their sum 13 bits below the largest of them, and
/// at most four follow each other before the sum moves to f32.
inline double boundShortSumError(double magnitude, double radius, double peak,
                                 double count, double quantum) {
  if (radius == 0 &&
      boundPartialSum(magnitude, peak, count) <= 0x1p12 * quantum)
    return 0;
  return 4 * (32 + 2) * 0x1p-13 * magnitude;
}

/// Combines the values that a `ck.fold` is given.
class Accumulator {
public:
  static std::unique_ptr<Accumulator> create(FoldKind kind, TypeRange types);
  virtual ~Accumulator() = default;

  /// Only `argmax` and `argmin` read `position`.
  virtual void add(const Interval &value, const Interval &position) = 0;
  virtual SmallVector<Interval, 2> finish() const = 0;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_FOLDS_H
