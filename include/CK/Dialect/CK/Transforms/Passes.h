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

/// Adds the patterns of `ck-expand-elementwise`.
void populateExpandElementwisePatterns(RewritePatternSet &patterns);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/CK/Transforms/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_DIALECT_CK_TRANSFORMS_PASSES_H
