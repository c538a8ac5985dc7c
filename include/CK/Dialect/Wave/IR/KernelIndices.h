//===- KernelIndices.h - Index code in a kernel -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_KERNELINDICES_H
#define CK_DIALECT_WAVE_IR_KERNELINDICES_H

#include "CK/Dialect/Kernel/IR/Expressions.h"

namespace mlir::ck::wave {

/// Emits index arithmetic inside a `ck_plan.kernel`. Whatever depends on
/// symbols alone is left to the host, divisors included.
class KernelIndices {
public:
  /// `type` is the kernel's integer type for coordinates.
  KernelIndices(ImplicitLocOpBuilder &b, plan::KernelOp kernel,
                ValueRange symbols, Type type);
  KernelIndices(const KernelIndices &) = delete;

  /// The value of `expr` where axis `i` is at `point[i]`.
  Int evaluate(AffineExpr expr, ArrayRef<Int> point = {}) {
    return evaluate(expr, point, type);
  }
  Int evaluate(AffineExpr expr, ArrayRef<Int> point, Type resultType);

  /// Quotient and remainder of a value that is not negative. A divisor below 1
  /// counts as 1.
  std::pair<Int, Int> divide(Int dividend, AffineExpr divisor,
                             ArrayRef<Int> point = {});

  /// The digits of `number` for `extents`, slowest first. The slowest digit is
  /// not reduced, so it shows whether the number is out of range.
  SmallVector<Int> split(Int number, ArrayRef<AffineExpr> extents,
                         ArrayRef<Int> point = {});

  ImplicitLocOpBuilder &b;
  Type type;

private:
  Int evaluateOnHost(AffineExpr expr);

  ImplicitLocOpBuilder host;
  SmallVector<Value> symbols;
};

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_KERNELINDICES_H
