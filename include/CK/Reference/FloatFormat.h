//===- FloatFormat.h - Floats of any width, in a double ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// APFloat does the same, and the tests hold this class to it, but it is too
// slow for every element of a tensor.
//
//===----------------------------------------------------------------------===//

#ifndef CK_REFERENCE_FLOATFORMAT_H
#define CK_REFERENCE_FLOATFORMAT_H

#include "CK-c/Runtime.h"
#include "llvm/ADT/FloatingPointMode.h"

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace mlir::ck {

class FloatFormat {
public:
  /// The format must be no wider than a double, and have a sign and a NaN if
  /// anything is to be rounded to it.
  explicit FloatFormat(const llvm::fltSemantics &semantics);
  static const FloatFormat &get(CKType type);

  /// What is beyond the range becomes infinity, or NaN if there is none.
  double
  round(double value,
        llvm::RoundingMode mode = llvm::RoundingMode::NearestTiesToEven) const;

  /// The distance between the format's numbers around `value`.
  double getUlp(double value) const;

  /// `value` must be a number of the format.
  uint64_t encode(double value) const;
  double decode(uint64_t bits) const;

  int width, precision, minExponent;
  double largest, smallestNormal;
  bool hasInfinity, hasNegativeZero;

private:
  /// Whether the bits are an exponent alone, as those of f8E8M0FNU are.
  bool isExponent() const { return precision == 1; }

  uint64_t nanBits;
};

} // namespace mlir::ck

#endif // CK_REFERENCE_FLOATFORMAT_H
