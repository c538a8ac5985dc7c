// Stock mlir-opt reads the result. That the second function is converted too shows
// that linking the first left the command line alone.
// RUN: ck-opt --split-input-file --ck-pipeline=target=gfx1100 --convert-ck-to-gpu %s \
// RUN:   | mlir-opt --split-input-file | FileCheck %s

// RUN: not ck-opt --split-input-file --convert-ck-to-gpu %s 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: error: this program is not lowered; run '--ck-pipeline'
// RUN: ck-opt --split-input-file --ck-pipeline=target=sm_90a --convert-ck-to-gpu %s \
// RUN:   | mlir-opt --split-input-file | FileCheck %s --check-prefix=PTX
// PTX: gpu.launch_func @kernels::@static_0 {{.*}} dynamic_shared_memory_size
// PTX: gpu.binary @kernels [#gpu.object<#nvvm.target<{{.*}}chip = "sm_90a">, {{.*}}assembly = "// ck.plan

// CHECK: module attributes {gpu.container_module}
// CHECK: func.func @static(%{{.*}}: memref<64x32xf16>, %{{.*}}: memref<64x64xf32>) {
// CHECK-NOT: scf.if
// CHECK: gpu.launch_func @kernels::@static_0 {{.*}} args(%{{.*}} : i64, %{{.*}} : i64)
// CHECK: gpu.binary @kernels [#gpu.object<#rocdl.target<chip = "gfx1100">, bin = "\7FELF
func.func @static(%a: tensor<64x32xf16>) -> tensor<64x64xf32> {
  %c = ck.gemm "mk,nk->mn" %a, %a : tensor<64x32xf16>, tensor<64x32xf16> -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}

// -----

// CHECK: func.func @dynamic(%{{.*}}: memref<?xf32, strided<[?]>>, %{{.*}}: memref<?xf32>, %{{.*}}: memref<?xf32>) {
// CHECK-DAG: cf.assert %{{.*}}, "argument 0 must have no negative stride, but has ?"
// CHECK-DAG: cf.assert %{{.*}}, "extents of 'a' must match
// CHECK-DAG: cf.assert %{{.*}}, "result 0 has the wrong extent along axis 0"
// CHECK: scf.if
// CHECK-NOT: }
// CHECK: gpu.launch_func @kernels::@dynamic_0
// CHECK-NOT: cf.assert
func.func @dynamic(%a: tensor<?xf32> {ck.layout = strided<[?]>}, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c = arith.addf %a, %b : tensor<?xf32>
  return %c : tensor<?xf32>
}
