//===- Passes.td - The steps between levels ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_PASSES_TD
#define CK_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertCKToContractionPass
    : Pass<"convert-ck-to-contraction", "::mlir::func::FuncOp"> {
  let summary = "Turn each product and map into a contraction over views";
  let description = [{
    Gives every tensor a buffer, and states what must hold of run-time extents as
    checks. Layouts, groups, padding, reshapes and the stride phases of backward
    data all become views, so nothing after this pass knows about convolution.
  }];
  let dependentDialects = ["::mlir::ck::tile::TileDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect"];
}

def ConvertContractionToTilesPass
    : Pass<"convert-contraction-to-tiles", "::mlir::func::FuncOp"> {
  let summary = "Write the tile program of each scheduled contraction";
  let description = [{
    Maps workgroups to tiles, and emits the pipelined loop over k and the
    epilogue, on tiles whose layouts follow from the schedule.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"];
}

def ConvertTilesToLanesPass
    : Pass<"convert-tiles-to-lanes", "::mlir::func::FuncOp"> {
  let summary = "Unroll tiles into the registers and accesses of one lane";
  let description = [{
    Offsets and masks first appear here. The result is the same for any vendor.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def ConvertLanesToAMDGPUPass
    : Pass<"convert-lanes-to-amdgpu", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Select AMD's buffer, matrix, dot and 8-bit float instructions";
  let dependentDialects = ["::mlir::amdgpu::AMDGPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertKernelsToROCDLPass
    : Pass<"convert-kernels-to-rocdl", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels to the LLVM and ROCDL dialects";
  let description = [{
    Applies upstream's patterns in one conversion, and reports any op that they
    leave behind.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::ROCDL::ROCDLDialect",
    "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];
}

def ConvertLanesToNVVMPass
    : Pass<"convert-lanes-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels for an NVIDIA target to LLVM and NVVM";
  let description = [{
    Does for NVIDIA what `convert-lanes-to-amdgpu` and `convert-kernels-to-rocdl`
    do for AMD. Each leaves the other vendor's kernels alone.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];
}

#endif // CK_CONVERSION_PASSES_TD
