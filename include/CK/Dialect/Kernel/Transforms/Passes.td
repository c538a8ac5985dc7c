//===- Passes.td - Passes on ck_kernel ---------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define CK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FuseTilesPass : Pass<"ck-fuse-tiles", "::mlir::func::FuncOp"> {
  let summary = "Group the ops that become one kernel on tiles (internal)";
  let description = [{
    Puts into a `ck_kernel.tile_fusion` GEMMs that have one first operand, a
    small GEMM with the one before it, and each gather or scatter. They take
    along the elementwise ops around them. GEMMs join only where the estimated
    time falls.
  }];
  let dependentDialects = ["::mlir::ck::kernel::KernelDialect"];
}

def ShareKernelsPass : Pass<"ck-share-kernels", "::mlir::ModuleOp"> {
  let summary = "Move each distinct kernel to a function of its own (internal)";
  let description = [{
    Kernels that differ only in their buffers and run-time values call one
    private function, and so are lowered and stored once. The functions are
    lowered in parallel. A function with few kernels, all distinct, stays whole.
  }];
}

def FuseKernelsPass : Pass<"ck-fuse-kernels", "::mlir::func::FuncOp"> {
  let summary = "Group each product with its prologues and consumers (internal)";
  let description = [{
    Puts a GEMM, a convolution or an attention into a `ck_kernel.fusion`, with the
    short maps that compute its operands and with further readers of its result.
  }];
  let dependentDialects = ["::mlir::ck::kernel::KernelDialect"];
}

def SpecializePass : Pass<"ck-specialize", "::mlir::func::FuncOp"> {
  let summary = "Arrange each kernel's axes, and add its variants (internal)";
  let description = [{
    Orders and merges axes so that tiles run through memory, and decides which of
    them a tile spans. A kernel with run-time values becomes up to three, of
    which the first that fits is launched: one for sizes that allow wide
    accesses, one for any size, and one with 64-bit offsets. A convolution of
    narrow groups becomes a stencil, and OCP 8-bit floats are recoded for a chip
    that multiplies FNUZ ones.
  }];
}

def FoldCopiesPass : Pass<"ck-fold-copies", "::mlir::func::FuncOp"> {
  let summary = "Repack constants at compile time (internal)";
  let description = [{
    Replaces a buffer of the workspace that a map fills with a copy of a constant
    by a constant of its own. The copy may transpose, pad and recode.
  }];
}

def ChooseSchedulePass : Pass<"ck-choose-schedule", "::mlir::func::FuncOp"> {
  let summary = "Complete the schedule of each kernel (internal)";
  let description = [{
    Takes the schedule with the lowest estimated time among those that fit the
    target and agree with what the user fixed. Where m or n alone comes at run
    time, adds variants for the ranges of it that want other schedules. Where more
    does, adds one variant with split-K, for problems that do not fill the GPU.
  }];
}

def SplitKPass : Pass<"ck-split-k", "::mlir::func::FuncOp"> {
  let summary = "Send partial results through the workspace (internal)";
  let description = [{
    A matmul with a split axis writes its accumulators to the workspace, and a
    `ck_kernel.sum_partials` adds them in a fixed order and runs the epilogue.
    A reduction becomes such a pair for each stage of its folds.
  }];
}

#endif // CK_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
