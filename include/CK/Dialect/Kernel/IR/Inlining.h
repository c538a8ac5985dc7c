//===- Inlining.h - Copying a kernel's scalar code --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_INLINING_H
#define CK_DIALECT_KERNEL_IR_INLINING_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck::kernel {

using Elements = SmallVector<Value>;
/// Emits scalar code, given its arguments.
using ElementBuilder =
    function_ref<Elements(ImplicitLocOpBuilder &, ValueRange)>;

/// Copies the scalar code of `body` to `b`, and returns what it yields.
Elements inlineBody(OpBuilder &b, Block &body, ValueRange arguments);

/// The arguments and the results of folds that `wanted`, in `body`, comes from.
SmallVector<Value> findSources(Block &body, ValueRange wanted);

/// Copies the code that leads from those sources, which `mapping` has, to
/// `wanted`.
Elements inlineSlice(OpBuilder &b, Block &body, ValueRange wanted,
                     IRMapping mapping);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_INLINING_H
