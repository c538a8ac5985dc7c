//===- Passes.h - Passes on whole programs ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_COMPILER_PASSES_H
#define CK_COMPILER_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck {

/// What `ck-check-limits` does, for callers that import a program before they
/// compile it.
LogicalResult checkLimits(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Compiler/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_COMPILER_PASSES_H
