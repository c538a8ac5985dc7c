//===- Passes.td - Passes that use tuned schedules ---------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TUNING_PASSES_TD
#define CK_TUNING_PASSES_TD

include "mlir/Pass/PassBase.td"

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

#endif // CK_TUNING_PASSES_TD
