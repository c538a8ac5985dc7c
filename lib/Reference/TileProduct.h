//===- TileProduct.h - The bounds of ck_tile.mma ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_REFERENCE_TILEPRODUCT_H
#define CK_LIB_REFERENCE_TILEPRODUCT_H

#include "CK/Reference/Interval.h"
#include "mlir/IR/Types.h"

#include <vector>

namespace mlir::ck {

/// An accumulator's sums so far. They keep what the error bound needs to know
/// of all their terms, so that a chain of products may add those in any order.
class TileProduct {
public:
  struct Factor {
    ArrayRef<Interval> elements;
    Type type;
  };

  /// `initial` has the elements of `type` in rows of `columns`.
  TileProduct(ArrayRef<Interval> initial, int64_t columns, Type type);

  void add(const Factor &lhs, const Factor &rhs);

  std::vector<Interval> getBounds() const;

  /// The most terms that a sum of floats has, leaving out zeros.
  int64_t getSumLength() const;

private:
  int64_t columns;
  Type type;
  /// For each element. `peak` is the largest magnitude that its `total` had,
  /// and `special` the sum of its infinite and NaN terms.
  std::vector<double> total, magnitude, radius, peak, count, quantum, special;
};

} // namespace mlir::ck

#endif // CK_LIB_REFERENCE_TILEPRODUCT_H
