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

struct IREEOptions {
  std::string target;
  /// Files with schedules: from `ck-run --tune`, and as a transform script.
  std::string tuningDatabase, tuningSpec;
  /// Say why each product, attention or reduction is left to IREE.
  bool remarks = false;
  /// Give the ck programs that would be compiled, in place of the model.
  bool onlyPrograms = false;
};

/// Replaces the parts of a linalg, TOSA or ck module that have products,
/// attentions or reductions by dispatches of a code object, which the module
/// then carries. IREE's ops are unregistered here, so the context is made to
/// allow those.
LogicalResult translateToIREE(ModuleOp module, const IREEOptions &options);

} // namespace mlir::ck

#endif // CK_TARGET_IREE_H
