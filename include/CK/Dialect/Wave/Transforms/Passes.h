//===- Passes.h - Passes on ck_wave -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_TRANSFORMS_PASSES_H
#define CK_DIALECT_WAVE_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::wave {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Wave/Transforms/Passes.h.inc"

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_TRANSFORMS_PASSES_H
