//===- Folds.h - The states that reductions merge ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A state is one number for a sum, a maximum and a minimum. For moments it is a
// count, a mean and the sum of the squared deviations from that. For argmax and
// argmin it is a value and its position. States merge in any order.
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_FOLDS_H
#define CK_DIALECT_KERNEL_IR_FOLDS_H

#include "CK/Dialect/Kernel/IR/Inlining.h"
#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "CK/Dialect/Plan/Utils/Int.h"

namespace mlir::ck::kernel {

bool isState(FoldKind kind, TypeRange types);

/// The state of no elements.
SmallVector<TypedAttr> getEmptyState(FoldKind kind, TypeRange types);

/// Emits the merging of states. If it is `quiet`, an extreme may lose NaN.
Elements mergeStates(ImplicitLocOpBuilder &b, FoldKind kind,
                     ArrayRef<Elements> states, bool quiet = false);

/// If `fold` sums `exp(x - m)`, where `m` is the maximum of `x`, the fold that
/// gives `m`. Such a sum can start from the greatest `x` so far.
FoldOp getShift(FoldOp fold);
/// Emits a term of that sum from the f32 `x - m`, in two instructions. It is
/// off by less than one rounding of the sum, which is at least 1.
Value createShiftedTerm(ImplicitLocOpBuilder &b, Value difference);
/// Emits what a sum of `exp(x - from)` is once the maximum has grown to `to`.
Value shiftSum(ImplicitLocOpBuilder &b, Value sum, Value from, Value to);

/// The folds of `body` in stages, each of which needs only those before it. If
/// they are `running`, a sum need not wait for its shift.
SmallVector<SmallVector<FoldOp>> getFoldStages(Block &body, bool running);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_FOLDS_H
