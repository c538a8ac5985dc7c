//===- Passes.h - Passes on the ck dialect ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_TRANSFORMS_PASSES_H
#define CK_DIALECT_CK_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::ck {

/// Adds the patterns that expand shorthands.
void populateExpandElementwisePatterns(RewritePatternSet &patterns);

/// Does the work of `ck-expand-elementwise`: those patterns, and the `tensor`
/// ops that need more than a pattern.
void expandShorthands(Operation *root);

/// Does the work of `ck-inline-calls`.
LogicalResult inlineCalls(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/CK/Transforms/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_DIALECT_CK_TRANSFORMS_PASSES_H
