//===- Passes.h - The pass that checks sizes --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIMITS_PASSES_H
#define CK_LIMITS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck {

/// What the pass does, for callers that import a program before they compile
/// it.
LogicalResult checkLimits(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Limits/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_LIMITS_PASSES_H
