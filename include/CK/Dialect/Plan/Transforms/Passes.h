//===- Passes.h - Passes on launch plans ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_TRANSFORMS_PASSES_H
#define CK_DIALECT_PLAN_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::plan {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Plan/Transforms/Passes.h.inc"

} // namespace mlir::ck::plan

#endif // CK_DIALECT_PLAN_TRANSFORMS_PASSES_H
