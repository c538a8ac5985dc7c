// RUN: ck-opt %s --split-input-file --ck-schedule-tiles --verify-diagnostics | FileCheck %s

!buffer = !ck_plan.buffer<f32>

// Rows of a multiple of 4 take wide accesses. Any others come second, and what
// needs 64-bit offsets last.
// CHECK-LABEL: @variants
//       CHECK: ck_kernel.tiles {{.*}} steps [{{[0-9]+}}] {{.*}} in s1 * 4 stride 1{{.*}} waves = [{{.*}}#ck_kernel.variant<>
//       CHECK:   ck_tile.load {{.*}} -> tensor<{{[0-9]+}}x64xf32>
//       CHECK: ck_kernel.tiles {{.*}} in s0 stride 1{{.*}}#ck_kernel.variant<fallback = true>
//       CHECK: ck_kernel.tiles {{.*}}#ck_kernel.variant<offset_bits = 64, fallback = true>
func.func @variants(%on: i1, %x: !buffer, %y: !buffer, %n: index) {
  ck_kernel.tiles #ck_kernel.axes<[batch 4096]>[%n] steps ["m"] when %on sources(%x, %y : !buffer, !buffer)
      views [#ck_kernel.view<[d0 in 4096 stride s0, d1 in s0 stride 1]>, #ck_kernel.view<[d0 in 4096 stride s0, d1 in s0 stride 1]>] {
  ^bb0(%i: index, %X: tensor<4096x?xf32>, %Y: memref<4096x?xf32>):
    %c0 = arith.constant 0 : index
    %0 = ck_tile.load %X[%i, %c0] : tensor<4096x?xf32> -> tensor<?x64xf32, "m">
    ck_tile.store %0, %Y[%i, %c0] : tensor<?x64xf32, "m"> -> memref<4096x?xf32>
  }
  return
}

// -----

func.func @nothing_to_buffer(%on: i1, %y: !ck_plan.buffer<i32>) {
  // expected-error @+1 {{cannot meet the schedule: a kernel without an MMA has no instruction, copies or buffers}}
  ck_kernel.tiles #ck_kernel.axes<[batch 64]> steps [16] when %on sources(%y : !ck_plan.buffer<i32>)
      views [#ck_kernel.view<[d0 in 64 stride 1]>] attributes {schedule = #ck.schedule<buffers = 2>} {
  ^bb0(%i: index, %Y: memref<64xi32>):
    %0 = ck_tile.iota along 1 : tensor<1x16xi32>
    ck_tile.store %0, %Y[%i] : tensor<1x16xi32> -> memref<64xi32>
  }
  return
}
