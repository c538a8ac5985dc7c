//===- Passes.td - Passes on the ck dialect ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_TRANSFORMS_PASSES_TD
#define CK_DIALECT_CK_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandElementwisePass : Pass<"ck-expand-elementwise"> {
  let summary = "Spell every shorthand as ck.map or ck.reduce";
  let description = [{
    Rewrites `ck.bias`, `ck.scale`, `ck.activation`, `ck.requant`,
    `ck.dequant`, `linalg.transpose` and elementwise `arith` and `math` ops on
    tensors into `ck.map`, and the reductions that have a name into `ck.reduce`.
    `ck.rotary` and `ck.experts` become several ops. So do `tensor.extract`,
    `insert`, `gather`, `scatter`, `splat` and `from_elements`, and slices whose
    offsets come from memory. What this pass writes is what those ops mean.
  }];
  let dependentDialects = ["::mlir::ck::CKDialect", "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
}

def FuseEpiloguesPass : Pass<"ck-fuse-epilogues"> {
  let summary = "Merge maps into each other and into the products before them";
  let description = [{
    A map that only one other map reads becomes part of it, and a map becomes
    the epilogue of a product that nothing else reads. A map that only permutes
    axes becomes the layout of the products that read it. A reshape between a
    product and a map moves below the map. The scalar code is copied as it is,
    so no rounding is removed. Maps before and after a `ck.reduce` become part
    of its region. Shorthands are expanded first, and so is an attention that
    is [faster as two GEMMs](attention.md#long-heads). Ops on constants are
    folded, and slices of a GEMM's result become GEMMs of slices where that
    saves work or a launch.
  }];
  let dependentDialects = ["::mlir::ck::CKDialect", "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
}

def InlineCallsPass : Pass<"ck-inline-calls", "::mlir::ModuleOp"> {
  let summary = "Replace each func.call by the body of its function";
  let description = [{
    A private function that was called is then removed. Recursion is an error.
  }];
}

def NormalizeLoopsPass : Pass<"ck-normalize-loops"> {
  let summary = "Give scf.for and scf.if the one form that a launch plan has";
  let description = [{
    Each `scf.for` then counts from 0 in steps of 1, and takes all tensors that
    it reads as `iter_args`, so that nothing is fused across its bounds. An
    `scf.if` becomes two loops that run once or not at all. If its condition comes
    from device memory, both sides are computed and one is selected.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::ck::CKDialect"];
}

def SetTargetPass : Pass<"ck-set-target", "::mlir::ModuleOp"> {
  let summary = "Name the chip that later passes compile for";
  let description = [{
    Checks the target and records it in the module's `ck.target` attribute.
    Without the option it keeps the module's target, or else takes gfx942.
  }];
  let dependentDialects = ["::mlir::ck::CKDialect"];
  let options = [
    Option<"target", "target", "std::string", "",
           "A chip or a target id, such as gfx942:sramecc+:xnack-">
  ];
}

#endif // CK_DIALECT_CK_TRANSFORMS_PASSES_TD
