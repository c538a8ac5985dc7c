//===- Passes.td - Passes on ck_lane -----------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_LANE_TRANSFORMS_PASSES_TD
#define CK_DIALECT_LANE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def OverlapLoopsPass : Pass<"ck-overlap-loops", "::mlir::func::FuncOp"> {
  let summary = "Order each main loop's accesses among its MMAs (internal)";
  let description = [{
    Works on the loops that have a `ck_wave.overlap`. Accesses that are due early
    move to the end of the iteration before.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // CK_DIALECT_LANE_TRANSFORMS_PASSES_TD
