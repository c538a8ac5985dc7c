//===- ConstantCode.h - Scalar code at compile time -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_TRANSFORMS_CONSTANTCODE_H
#define CK_LIB_DIALECT_CK_TRANSFORMS_CONSTANTCODE_H

#include "mlir/IR/Block.h"

namespace mlir::ck {

/// The values of a scalar at some points: integers, or the bits of doubles.
using Column = std::vector<int64_t>;

/// These convert between an element of a column, and its bits in memory.
int64_t decodeElement(Type type, uint64_t bits);
uint64_t encodeElement(Type type, int64_t element);

/// Whether the ops of `body` are all of the few that run fast at compile time.
bool isPlainArithmetic(Block &body);

/// What `body` yields at `count` points. `known` has its arguments and indices,
/// and all else that it reads must be constant. Fails on a value that is NaN or
/// undefined, which is left to the GPU.
FailureOr<Column> evaluateCode(Block &body, size_t count,
                               DenseMap<Value, Column> known);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_TRANSFORMS_CONSTANTCODE_H
