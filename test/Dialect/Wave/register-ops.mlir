// RUN: ck-opt %s | ck-opt --mlir-print-op-generic | ck-opt --mlir-print-local-scope | FileCheck %s

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
!halves = tensor<16x16xf16, #layout>
!floats = tensor<16x16xf32, #layout>

// CHECK-LABEL: @memory
//       CHECK: ck_wave.load %arg0 : !ck_plan.buffer<f32> if %arg1 through {{.*}} at(%arg2, %arg2 : i32, i32) in_bounds [true, false]
//       CHECK: ck_wave.fill %0, %arg3 : f32 through
//       CHECK: ck_wave.iota through
//       CHECK: ck_wave.store %1, %arg0 : !ck_plan.buffer<f32> through
func.func @memory(%buffer: !ck_plan.buffer<f32>, %on: i1, %i: i32, %pad: f32) {
  %0 = ck_wave.load %buffer : !ck_plan.buffer<f32> if %on through #window[] at(%i, %i : i32, i32) in_bounds [true, false] : !floats
  %1 = ck_wave.fill %0, %pad : f32 through #window[] at(%i, %i : i32, i32) in_bounds [true, false] : !floats
  %2 = ck_wave.iota through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : tensor<16x16xi64, #layout>
  ck_wave.store %1, %buffer : !ck_plan.buffer<f32> through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : !floats
  return
}

// CHECK-LABEL: @compute
//       CHECK: ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %arg0, %arg0, %arg1 {transposed}
//       CHECK: ck_wave.map(%0)
//       CHECK:   ck_wave.yield %{{.*}} : i8
//       CHECK: ck_wave.flip_sign %1
func.func @compute(%a: !halves, %acc: !floats) {
  %0 = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %a, %acc {transposed} : !halves, !halves, !floats
  %1 = ck_wave.map(%0) : (!floats) -> tensor<16x16xi8, #layout> {
  ^bb0(%x: f32):
    %byte = arith.fptosi %x : f32 to i8
    ck_wave.yield %byte : i8
  }
  %2 = ck_wave.flip_sign %1 : tensor<16x16xi8, #layout>
  return
}

!wide = tensor<16x32xf32, #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16, register 2:4], fragment 4>>
!row = tensor<16x16xf32, #ck_wave.layout<[thread 16:1], [register 4:0, thread 4:16], fragment 1>>
!wide_row = tensor<16x32xf32, #ck_wave.layout<[thread 16:1], [register 4:0, thread 4:16, register 2:0], fragment 1>>

// CHECK-LABEL: @shapes
//       CHECK: ck_wave.slice %arg0[0, 16]
//       CHECK: ck_wave.broadcast %arg1
func.func @shapes(%tile: !wide, %row: !row) {
  %0 = ck_wave.slice %tile[0, 16] : !wide -> !floats
  %1 = ck_wave.broadcast %row : !row -> !wide_row
  return
}

// CHECK-LABEL: @rescale
//       CHECK: ck_wave.rescale %arg0, %arg1
func.func @rescale(%tile: !wide, %factors: !wide_row) {
  %0 = ck_wave.rescale %tile, %factors : !wide, !wide_row
  return
}

// CHECK-LABEL: @transposed_view
//       CHECK: ck_wave.transpose_shared %arg0
func.func @transposed_view(%shared: !ck_wave.shared<16 by 64, f16, buffers 1, fast 1, panel 64>) {
  %0 = ck_wave.transpose_shared %shared : !ck_wave.shared<16 by 64, f16, buffers 1, fast 1, panel 64>
     -> !ck_wave.shared<64 by 16, f16, buffers 1, fast 0, panel 64>
  return
}
