//===- Buffers.h - Where buffers come from ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_UTILS_BUFFERS_H
#define CK_DIALECT_PLAN_UTILS_BUFFERS_H

#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Dialect/Plan/Utils/Int.h"

namespace mlir::ck::plan {

/// On a buffer argument of a function that `ck-share-kernels` made: that it is
/// aligned for the widest accesses, and that a result may replace it.
constexpr StringLiteral kAlignedAttrName = "ck_plan.aligned",
                        kAliasedAttrName = "ck_plan.aliased";

/// The buffer that `buffer` is a part of, or else itself.
Value getBase(Value buffer);

/// The buffer that starts `elements` into `buffer`.
Value createOffset(ImplicitLocOpBuilder &b, Value buffer, Int elements);
/// How many bytes into its base `buffer` starts.
Int getByteOffset(ImplicitLocOpBuilder &b, Value buffer);

/// Whether the address of `buffer` allows the widest accesses.
Int isAligned(ImplicitLocOpBuilder &b, Value buffer);

/// Whether `buffer` is in an argument that a result may share.
bool isAliased(Value buffer);

} // namespace mlir::ck::plan

#endif // CK_DIALECT_PLAN_UTILS_BUFFERS_H
