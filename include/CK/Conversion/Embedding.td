//===- Embedding.td - Into and out of ck-mlir --------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_EMBEDDING_TD
#define CK_CONVERSION_EMBEDDING_TD

include "mlir/Pass/PassBase.td"

def LowerQuantPass : Pass<"ck-lower-quant"> {
  let summary = "Replace quant's types by their storage, and its casts by linalg";
  let description = [{
    `quant.qcast` rounds to nearest even and saturates. Signatures change too.
  }];
}

def LowerTosaPass : Pass<"ck-lower-tosa"> {
  let summary = "Lower TOSA to linalg with upstream's passes";
  let description = [{
    Prepares a TOSA program for `convert-linalg-to-ck`. A function without TOSA
    ops is not touched.
  }];
}

def ConvertLinalgToCKPass : Pass<"convert-linalg-to-ck"> {
  let summary = "Find contractions and convolutions among linalg ops";
  let description = [{
    Matches ops on tensors by their indexing maps and bodies, named or generic,
    and looks through the pads, transposes, broadcasts, reshapes and widening
    casts before them. The elementwise ops that can become a product's epilogue
    turn into `ck.map`, with their bodies as they are. Other ops are left alone.
  }];
  let dependentDialects = ["::mlir::ck::CKDialect", "::mlir::scf::SCFDialect",
                           "::mlir::ck::tile::TileDialect",
                           "::mlir::linalg::LinalgDialect"];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Say why each linalg op that remains was left alone">,
    Option<"complete", "complete", "bool", "false",
           "Convert all elementwise ops too, and fail if a linalg op remains">,
    Option<"f64", "f64", "bool", "true", "Take ops on tensors of f64">,
    Option<"reductions", "reductions", "bool", "false",
           "Convert reductions, pooling and softmax too, as complete does">
  ];
}

def ConvertCKToLinalgPass : Pass<"convert-ck-to-linalg"> {
  let summary = "Lower ck ops to linalg on tensors";
  let description = [{
    Leaves `linalg.generic` and `tensor` ops with the same meaning, which a host
    compiler can tile, bufferize or lower itself. Schedules are dropped, and so
    are the checks of run-time extents. A
    `ck_tile.kernel` stays as it is.
  }];
  let dependentDialects = ["::mlir::ck::CKDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::scf::SCFDialect"];
}

def ConvertCKToGPUPass : Pass<"convert-ck-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Leave a host program with gpu.binary and gpu.launch_func";
  let description = [{
    Takes what `--ck-pipeline` gives, and leaves only upstream's ops. Each
    function takes a memref for each tensor argument and then one for each
    result. What it requires of their extents becomes `cf.assert`.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
    "::mlir::gpu::GPUDialect", "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::ROCDL::ROCDLDialect",
    "::mlir::scf::SCFDialect"];
}

#endif // CK_CONVERSION_EMBEDDING_TD
