//===- Passes.td - Passes on users' kernels ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define CK_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ScheduleTilesPass : Pass<"ck-schedule-tiles", "::mlir::func::FuncOp"> {
  let summary = "Give users' kernels their variants and schedules (internal)";
  let description = [{
    Does for a `ck_kernel.tiles` what `ck-specialize` and `ck-choose-schedule` do
    for other kernels. Each variant's open sizes become numbers.
  }];
  let dependentDialects = ["::mlir::ck::wave::WaveDialect"];
}

#endif // CK_DIALECT_TILE_TRANSFORMS_PASSES_TD
