//===- Passes.h - Passes on ck_lane -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_LANE_TRANSFORMS_PASSES_H
#define CK_DIALECT_LANE_TRANSFORMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck::lane {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Dialect/Lane/Transforms/Passes.h.inc"

} // namespace mlir::ck::lane

#endif // CK_DIALECT_LANE_TRANSFORMS_PASSES_H
