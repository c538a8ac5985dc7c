//===- Passes.td - Passes on launch plans ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_TRANSFORMS_PASSES_TD
#define CK_DIALECT_PLAN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def AssignWorkspacePass : Pass<"ck-assign-workspace", "::mlir::func::FuncOp"> {
  let summary = "Place intermediate buffers in the caller's workspace (internal)";
  let description = [{
    Buffers that are never in use together may share memory. The largest are
    placed first, each in the lowest gap that it fits. Sizes that come at run
    time are guessed for that, and the buffers then keep their order.
  }];
}

def OutlineKernelsPass : Pass<"ck-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Move the code of each kernel to a GPU module (internal)";
  let description = [{
    What a kernel uses of its surroundings becomes its arguments: pointers, then
    32-bit words. Constants, and scalar code that a launch plan cannot evaluate,
    are copied into the kernel instead.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // CK_DIALECT_PLAN_TRANSFORMS_PASSES_TD
