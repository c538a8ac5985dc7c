// Stock mlir-opt with the plugin does what ck-opt does.

// DEFINE: %{pipeline} = --pass-pipeline='builtin.module(ck-pipeline{target=gfx90a},convert-ck-to-gpu)'
// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin %{pipeline} %s -o %t.stock
// RUN: ck-opt %{pipeline} %s | diff - %t.stock
// RUN: FileCheck %s < %t.stock
// CHECK: gpu.launch_func @kernels::@f_0

// RUN: mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin %{pipeline} \
// RUN:   %S/../Inputs/programs/tile-among-ops.mlir | FileCheck %s --check-prefix=TILES
// TILES-COUNT-3: gpu.launch_func

// RUN: mlir-opt --load-pass-plugin=%plugin --pass-pipeline='builtin.module(convert-linalg-to-ck)' \
// RUN:   %examples/embedding/model.mlir | FileCheck %s --check-prefix=IMPORT
// IMPORT: ck.gemm "mk,nk->mn"

func.func @f(%a: tensor<64x32xf16>) -> tensor<64x64xf32> {
  %c = ck.gemm "mk,nk->mn" %a, %a : tensor<64x32xf16>, tensor<64x32xf16> -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}
