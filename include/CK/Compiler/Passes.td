//===- Passes.td - Passes on whole programs ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_COMPILER_PASSES_TD
#define CK_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

def CheckLimitsPass : Pass<"ck-check-limits", "::mlir::ModuleOp"> {
  let summary = "Refuse a program that is too large, before any work is done";
  let description = [{
    Counts the ops that make tensors, and the longest chains of ops that each
    use the one before. Later passes follow such chains by recursion.
  }];
}

def ApplyTuningPass : Pass<"ck-apply-tuning", "::mlir::ModuleOp"> {
  let summary = "Give products the schedules that ck-run --tune found";
  let description = [{
    Looks each product up in a tuning database, for the module's target. A
    schedule that cannot be met, as after a change of release, is passed over
    with a warning.
  }];
  let options = [
    Option<"database", "database", "std::string", "", "The database's file">
  ];
}

#endif // CK_COMPILER_PASSES_TD
