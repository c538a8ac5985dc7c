//===- Passes.td - Passes on ck_wave -----------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_TRANSFORMS_PASSES_TD
#define CK_DIALECT_WAVE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PipelineLoopsPass : Pass<"ck-pipeline-loops", "::mlir::func::FuncOp"> {
  let summary = "Run loads ahead of the MMAs that need them (internal)";
  let description = [{
    Replaces each `ck_wave.produce` by its loads, and by the waits that order them
    with their readers. A loop with a `#ck_wave.pipeline` becomes a software
    pipeline. Three choices are independent: how the body copies (through
    registers, asynchronously, or by TMA), how waves synchronize (the kernel's
    `#ck_wave.roles`), and what reads the buffers.
  }];
  let dependentDialects = ["::mlir::ck::lane::LaneDialect",
                           "::mlir::gpu::GPUDialect", "::mlir::ub::UBDialect"];
}

def AllocateSharedMemoryPass
    : Pass<"ck-allocate-shared-memory", "::mlir::func::FuncOp"> {
  let summary = "Lay out each kernel's shared memory (internal)";
  let description = [{
    Checks that a kernel's `ck_wave.alloc_shared` ops fit the target. Where the
    launch provides shared memory, gives each its offset and the kernel their
    total. On AMD, LDS is static: each becomes a variable that LLVM places.
  }];
}

#endif // CK_DIALECT_WAVE_TRANSFORMS_PASSES_TD
