//===- Embedding.h - Into and out of ck-mlir --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_EMBEDDING_H
#define CK_CONVERSION_EMBEDDING_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Conversion/Embedding.h.inc"

/// Adds the passes that turn a whole linalg or TOSA program into a ck program,
/// or fail with the reason.
void buildImportPipeline(OpPassManager &passes);

} // namespace mlir::ck

#endif // CK_CONVERSION_EMBEDDING_H
