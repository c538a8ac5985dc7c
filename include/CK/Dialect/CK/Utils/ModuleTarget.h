//===- ModuleTarget.h - The chip that a module is compiled for --*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_MODULETARGET_H
#define CK_DIALECT_CK_UTILS_MODULETARGET_H

#include "CK/Hardware/Targets.h"

namespace mlir::ck {

/// The `ck.target` of the module around `op`, or the default.
FailureOr<TargetId> getTargetId(Operation *op);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_MODULETARGET_H
