//===- Outline.h - Taking our part out of a model ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_IREE_OUTLINE_H
#define CK_LIB_TARGET_IREE_OUTLINE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// Moves each ck op of `model`, with its epilogue, to a function of a new
/// module, and leaves a call. No name of that module is one of `model`.
OwningOpRef<ModuleOp> outlinePrograms(ModuleOp model);

} // namespace mlir::ck

#endif // CK_LIB_TARGET_IREE_OUTLINE_H
