//===- Translation.h - Kernels to either vendor's code ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_TRANSLATION_H
#define CK_TARGET_TRANSLATION_H

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Target/NVPTX.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// Compiles a module that `--ck-pipeline` has lowered, for its own target.
inline FailureOr<SmallVector<char, 0>> translate(ModuleOp module,
                                                 OutputFormat format) {
  FailureOr<TargetId> id = getTargetId(module);
  if (failed(id))
    return failure();
  return id->target->has(Feature::Ptx) ? translateToNVPTX(module, format)
                                       : translateToAMDGPU(module, format);
}

} // namespace mlir::ck

#endif // CK_TARGET_TRANSLATION_H
