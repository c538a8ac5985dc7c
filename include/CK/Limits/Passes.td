//===- Passes.td - The pass that checks sizes --------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIMITS_PASSES_TD
#define CK_LIMITS_PASSES_TD

include "mlir/Pass/PassBase.td"

def CheckLimitsPass : Pass<"ck-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse a program that is too large, before any work is done";
  let description = [{
    Counts the ops that make tensors, and the longest chains of ops that each
    use the one before. Later passes follow such chains by recursion.
  }];
}

#endif // CK_LIMITS_PASSES_TD
