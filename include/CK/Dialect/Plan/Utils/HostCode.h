//===- HostCode.h - A plan in upstream's ops --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_UTILS_HOSTCODE_H
#define CK_DIALECT_PLAN_UTILS_HOSTCODE_H

#include "CK/Dialect/Plan/IR/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::ck::plan {

/// Marks a function in which one kernel computes the sizes of another's groups.
constexpr StringLiteral kComputesSizesAttrName = "ck_plan.computes_sizes";

/// Rewrites a lowered function for a host that has no runtime of ours. Checks
/// become `cf.assert`, and integers `arith` and `scf`, but for extents and
/// strides. Each launch then passes buffers and i32 words, and its condition
/// says also that its grid is not empty. What remains of this dialect is
/// buffers, strides, launches, results and `in_place`.
void expandToHostCode(func::FuncOp function, int64_t computeUnits);

} // namespace mlir::ck::plan

#endif // CK_DIALECT_PLAN_UTILS_HOSTCODE_H
