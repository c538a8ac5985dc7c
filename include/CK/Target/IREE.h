//===- IREE.h - Our kernels as IREE's dispatches ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_IREE_H
#define CK_TARGET_IREE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// Replaces the products of a linalg, TOSA or ck module, with their epilogues,
/// by dispatches of a code object that the module then carries. IREE's ops are
/// unregistered here, so the context is made to allow those. With `remarks`,
/// says why each other linalg op is left to IREE.
LogicalResult translateToIREE(ModuleOp module, StringRef target, bool remarks);

} // namespace mlir::ck

#endif // CK_TARGET_IREE_H
