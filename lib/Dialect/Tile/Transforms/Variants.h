//===- Variants.h - Guarded forms of one contraction ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_VARIANTS_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_VARIANTS_H

#include "CK/Dialect/Tile/Utils/Contraction.h"

namespace mlir::ck::tile {

/// Emits the variants of one contraction, each for the calls that are left.
class Variants {
public:
  Variants(ContractionOp op, ImplicitLocOpBuilder &b)
      : op(op), b(b), isLeft(b, op.getCondition()) {}

  /// Whether a call that `fits` may be left.
  bool mayTake(Int fits) const { return !(isLeft && fits).is(0); }

  void add(Contraction contraction, Int fits) {
    Int isTaken = isLeft && fits;
    if (isTaken.is(0))
      return;
    isLeft = isLeft && !fits;
    contraction.condition = isTaken.getBool(b);
    contraction.create(b, op);
  }

private:
  ContractionOp op;
  ImplicitLocOpBuilder &b;
  Int isLeft;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_VARIANTS_H
