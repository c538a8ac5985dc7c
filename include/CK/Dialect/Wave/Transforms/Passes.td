//===- Passes.td - Passes on ck_wave -----------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_TRANSFORMS_PASSES_TD
#define CK_DIALECT_WAVE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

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
