//===- Variants.h - Guarded forms of one kernel -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_KERNEL_TRANSFORMS_VARIANTS_H
#define CK_LIB_DIALECT_KERNEL_TRANSFORMS_VARIANTS_H

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

namespace mlir::ck::kernel {

/// Emits the variants of one kernel, each for the calls that are left.
class Variants {
public:
  Variants(KernelOpInterface op, ImplicitLocOpBuilder &b)
      : op(op), b(b), isLeft(b, op.getCondition()) {}

  /// Whether a call that `fits` may be left.
  bool mayTake(Int fits) const { return !(isLeft && fits).is(0); }

  /// Whether a call is left and `fits`. It is then no longer left.
  Int take(Int fits) {
    Int isTaken = isLeft && fits;
    if (!isTaken.is(0))
      isLeft = isLeft && !fits;
    return isTaken;
  }

  void add(KernelSpec spec, Int fits) {
    Int isTaken = take(fits);
    if (isTaken.is(0))
      return;
    spec.condition = isTaken.getBool(b);
    spec.create(b, op);
  }

private:
  KernelOpInterface op;
  ImplicitLocOpBuilder &b;
  Int isLeft;
};

/// The tile of a reduction whose k has that `length`. If it `mustCover` k, it
/// does so unless the registers are too few.
Schedule chooseReductionTile(const KernelSpec &spec, const Target &target,
                             std::optional<int64_t> length, bool mustCover);

/// Replaces a reduction by its scheduled variants.
void scheduleReduction(KernelOpInterface op, const Target &target);

/// How many times its bytes a row takes in whole sectors, if rows are
/// interleaved in runs that are known to be shorter than one.
double getShortRunWaste(const KernelSpec &reduction);
/// A reduction as its parts take it. If its rows are interleaved in short runs,
/// each element of a run is a row, so that tiles cover whole cache lines.
KernelSpec arrangeParts(const KernelSpec &reduction, const Target &target);
/// Replaces a reduction with a split axis by the kernels of its stages.
void splitReduction(KernelOpInterface op, const Target &target);

} // namespace mlir::ck::kernel

#endif // CK_LIB_DIALECT_KERNEL_TRANSFORMS_VARIANTS_H
