//===- ZeroPoints.h - Exact 8-bit offsets -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_ZEROPOINTS_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_ZEROPOINTS_H

#include "Workgroup.h"

namespace mlir::ck::wave {

/// Keeps the 8-bit instructions for operands with zero points. With `za` and
/// `zb` taken relative to what the instruction is given,
///
///   sum (a - za) (b - zb) = sum a b - zb sum a - za sum b + k za zb,
///
/// and the sums of `a` and of `b` are products with a tile of ones.
class ZeroPoints {
public:
  ZeroPoints(Workgroup &workgroup, const kernel::MatmulTiling &tiling)
      : workgroup(workgroup), tiling(tiling) {}

  bool hasOffsets() const { return hasOffset(0) || hasOffset(1); }
  /// Whether the correction needs the sums along k of `operand`.
  bool needsSums(int operand) const { return hasOffset(1 - operand); }

  /// Makes a loaded tile's padding a real zero, and its elements signed if the
  /// instruction needs that.
  Value prepare(int operand, Value tile, const Step &step);

  /// The true sum. `operandSums` has a tile for each operand that needs one.
  Value correct(Value products, ValueRange operandSums, const Steps &steps);

private:
  bool hasZeroPoint(int operand) const;
  bool hasOffset(int operand) const {
    return hasZeroPoint(operand) || tiling.mma.isFlipped[operand];
  }
  bool isFilled(int operand) const;

  Workgroup &workgroup;
  const kernel::MatmulTiling &tiling;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_ZEROPOINTS_H
