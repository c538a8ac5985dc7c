//===- Aliases.h - Results that share a buffer ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_ALIASES_H
#define CK_DIALECT_CK_UTILS_ALIASES_H

#include "mlir/IR/Value.h"

namespace mlir::ck {

/// Whether `value` is an argument whose buffer a result may share.
bool isAliasedArgument(Value value);

/// Whether `function` is one, and has such an argument.
bool hasAliasedArgument(Operation *function);

/// Whether the kernel of `op` may write a result that shares an argument's
/// buffer, other than as an update in place.
bool isAliasedWriter(Operation *op);
/// Whether any op between `first` and `last`, of one block, is such a writer.
/// An op that moves past it could read what it has replaced.
bool hasAliasedWriter(Operation *first, Operation *last);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_ALIASES_H
