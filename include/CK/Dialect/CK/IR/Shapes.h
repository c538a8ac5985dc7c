//===- Shapes.h - The extents of results ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_SHAPES_H
#define CK_DIALECT_CK_IR_SHAPES_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck {

/// The extents of each result of `op`, from its operands and clauses. Those
/// that are known are attributes, even where the result's type has a `?`.
SmallVector<SmallVector<OpFoldResult>> inferExtents(ImplicitLocOpBuilder &b,
                                                    Operation *op);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_SHAPES_H
