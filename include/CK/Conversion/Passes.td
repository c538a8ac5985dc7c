//===- Passes.td - The steps between levels ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_PASSES_TD
#define CK_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertCKToKernelPass
    : Pass<"convert-ck-to-kernel", "::mlir::func::FuncOp"> {
  let summary = "Turn each op or fusion into a kernel over views (internal)";
  let description = [{
    Gives every tensor a buffer, and states what must hold of run-time extents as
    checks. Layouts, groups, padding, reshapes and the stride phases of backward
    data all become views, so nothing after this pass knows about convolution.
  }];
  let dependentDialects = ["::mlir::ck::kernel::KernelDialect",
    "::mlir::ck::tile::TileDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];
}

def ConvertKernelToWavePass
    : Pass<"convert-kernel-to-wave", "::mlir::func::FuncOp"> {
  let summary = "Write the tile program of each scheduled kernel (internal)";
  let description = [{
    Maps workgroups to tiles, and emits the main loop and the
    epilogue, on tiles whose layouts follow from the schedule.
  }];
  let dependentDialects = ["::mlir::ck::lane::LaneDialect",
    "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect"];
}

def ConvertTileToWavePass
    : Pass<"convert-tile-to-wave", "::mlir::func::FuncOp"> {
  let summary = "Assign layouts to the tiles of users' kernels (internal)";
  let description = [{
    Layouts spread from MMAs, reductions and accesses. Where two disagree, the
    tile is converted, and if that takes shared memory a remark gives the cost.
    Operands of MMAs get buffers, and loops the pipeline of their schedule.
  }];
  let dependentDialects = ["::mlir::ck::lane::LaneDialect",
    "::mlir::ck::wave::WaveDialect", "::mlir::gpu::GPUDialect",
    "::mlir::scf::SCFDialect"];
}

def ConvertWaveToLanePass
    : Pass<"convert-wave-to-lane", "::mlir::func::FuncOp"> {
  let summary = "Unroll tiles into the registers and accesses of one lane (internal)";
  let description = [{
    Offsets and masks first appear here. The result is the same for any vendor.
  }];
  let dependentDialects = ["::mlir::ck::lane::LaneDialect",
    "::mlir::gpu::GPUDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertLaneToAMDGPUPass
    : Pass<"convert-lane-to-amdgpu", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Select AMD's buffer, matrix and dot instructions (internal)";
  let dependentDialects = ["::mlir::amdgpu::AMDGPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertKernelsToROCDLPass
    : Pass<"convert-kernels-to-rocdl", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels to the LLVM and ROCDL dialects (internal)";
  let description = [{
    Applies upstream's patterns in one conversion, and reports any op that they
    leave behind.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::ROCDL::ROCDLDialect",
    "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];
}

def ConvertLaneToNVVMPass
    : Pass<"convert-lane-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower kernels for an NVIDIA target to LLVM and NVVM (internal)";
  let description = [{
    Does for NVIDIA what `convert-lane-to-amdgpu` and `convert-kernels-to-rocdl`
    do for AMD. Each leaves the other vendor's kernels alone.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"];
}

#endif // CK_CONVERSION_PASSES_TD
