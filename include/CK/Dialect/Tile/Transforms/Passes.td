//===- Passes.td - Passes on contractions ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define CK_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SpecializePass : Pass<"ck-specialize", "::mlir::func::FuncOp"> {
  let summary = "Arrange each contraction's axes, and add its guarded variants";
  let description = [{
    Orders and merges axes so that tiles run through memory, and decides which of
    them a tile spans. A contraction with run-time values becomes up to three,
    of which the first that fits is launched: one for sizes that allow wide
    accesses, one for any size, and one with 64-bit offsets.
  }];
}

def ChooseSchedulePass : Pass<"ck-choose-schedule", "::mlir::func::FuncOp"> {
  let summary = "Complete the schedule of each contraction";
  let description = [{
    Takes the schedule with the lowest estimated time among those that fit the
    target and agree with what the user fixed. Where only run-time sizes tell
    whether the tiles fill the GPU, adds a variant that splits the sum.
  }];
}

def SplitKPass : Pass<"ck-split-k", "::mlir::func::FuncOp"> {
  let summary = "Send the parts of a split sum through the workspace";
  let description = [{
    One contraction writes the partial sums, in the type of the sum. Another adds
    them in a fixed order and runs the epilogue. A reduction has such a pair for
    each stage of its folds.
  }];
}

def OverlapLoopsPass : Pass<"ck-overlap-loops", "::mlir::func::FuncOp"> {
  let summary = "Order each main loop's accesses among its multiplies";
  let description = [{
    Works on lanes, as the schedule's `overlap` and `read_ahead` say. Accesses
    that are due early move to the end of the iteration before.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // CK_DIALECT_TILE_TRANSFORMS_PASSES_TD
