//===- Epilogues.h - What can join a product --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_EPILOGUES_H
#define CK_DIALECT_CK_UTILS_EPILOGUES_H

#include "mlir/IR/Operation.h"

namespace mlir::ck {

/// A scalar has no extents.
ArrayRef<int64_t> getShapeOf(Value value);

/// Whether `op` gives its first operand's elements another shape, in order.
bool isReshape(Operation *op);

/// The tensor that `value` is a reshape of, or else `value`.
Value skipReshapes(Value value);

/// The longest list of ops after `product`, in order, that are reshapes or
/// satisfy `isElementwise`, and such that nothing else reads any result but the
/// last, which is no reshape's. `isElementwise` is asked about each use, and
/// should refuse one that repeats elements.
SmallVector<Operation *>
findEpilogue(Operation *product, function_ref<bool(OpOperand &)> isElementwise);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_EPILOGUES_H
