// RUN: ck-opt %s | ck-opt --mlir-print-op-generic | ck-opt --mlir-print-local-scope | FileCheck %s

!buffer = !ck_plan.buffer<f32>
!halves = !ck_plan.buffer<f16>
#row = #ck_kernel.view<[d0 stride 1]>

// CHECK-LABEL: @map
//       CHECK: ck_kernel.iota_buffer : !ck_plan.buffer<i32>
//       CHECK: ck_kernel.map #ck_kernel.axes<[m s0]>[%arg3] when %arg0 inputs(%arg1, %0 :
//       CHECK:   ck_kernel.fast_exp2 %
//       CHECK:   ck_kernel.yield %{{.*}} : f32
func.func @map(%on: i1, %x: !buffer, %y: !buffer, %n: index) {
  %offsets = ck_kernel.iota_buffer : !ck_plan.buffer<i32>
  ck_kernel.map #ck_kernel.axes<[m s0]>[%n] when %on inputs(%x, %offsets : !buffer, !ck_plan.buffer<i32>)
      outputs(%y : !buffer) views [#row, #row, #row] {
  ^bb0(%element: f32, %offset: i32):
    %0 = ck_kernel.fast_exp2 %element
    ck_kernel.yield %0 : f32
  }
  return
}

// CHECK-LABEL: @recode
//       CHECK: ck_kernel.recode %arg0
func.func @recode(%x: f8E4M3FN) -> f8E4M3FNUZ {
  %0 = ck_kernel.recode %x
  return %0 : f8E4M3FNUZ
}

// CHECK-LABEL: @reduce
//       CHECK: ck_kernel.reduce #ck_kernel.axes<[m 8, k 512]> {{.*}} {rows = #ck_kernel.rows<resident = true>}
//       CHECK:   ck_kernel.fold sum %{{.*}} : f32
func.func @reduce(%on: i1, %x: !buffer, %y: !buffer) {
  ck_kernel.reduce #ck_kernel.axes<[m 8, k 512]> when %on inputs(%x : !buffer) outputs(%y : !buffer)
      views [#ck_kernel.view<[d0 stride 512, d1 stride 1]>, #row] attributes {rows = #ck_kernel.rows<resident = true>} {
  ^bb0(%element: f32):
    %sum = ck_kernel.fold sum %element : f32
    ck_kernel.yield %sum : f32
  }
  return
}

// CHECK-LABEL: @matmul
//       CHECK: ck_kernel.matmul {{.*}} compute(f16, f16) -> f32 outputs
//  CHECK-SAME:   #ck_kernel.view<[d0 - 1 in 63 stride 16, d2 stride 1]>
//       CHECK: } lhs_prologue {
//       CHECK:   arith.negf
func.func @matmul(%on: i1, %a: !halves, %c: !buffer) {
  ck_kernel.matmul #ck_kernel.axes<[m 64, n 32, k 16]> when %on operands(%a, %a : !halves, !halves)
      compute(f16, f16) -> f32 outputs(%c : !buffer)
      views [#ck_kernel.view<[d0 - 1 in 63 stride 16, d2 stride 1]>, #ck_kernel.view<[d1 stride 16, d2 stride 1]>,
             #ck_kernel.view<[d0 stride 32, d1 stride 1]>] {
  ^bb0(%acc: f32):
    ck_kernel.yield %acc : f32
  } lhs_prologue {
  ^bb0(%element: f16):
    %0 = arith.negf %element : f16
    ck_kernel.yield %0 : f16
  }
  return
}

// CHECK-LABEL: @sum_partials
//       CHECK: ck_kernel.sum_partials #ck_kernel.axes<[n 32, step 4]> when %arg0 partials(%arg1 :
func.func @sum_partials(%on: i1, %parts: !buffer, %c: !buffer) {
  ck_kernel.sum_partials #ck_kernel.axes<[n 32, step 4]> when %on partials(%parts : !buffer) outputs(%c : !buffer)
      views [#ck_kernel.view<[d1 stride 32, d0 stride 1]>, #row] {
  ^bb0(%acc: f32):
    ck_kernel.yield %acc : f32
  }
  return
}
