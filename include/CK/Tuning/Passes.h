//===- Passes.h - Passes that use tuned schedules ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TUNING_PASSES_H
#define CK_TUNING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Tuning/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_TUNING_PASSES_H
