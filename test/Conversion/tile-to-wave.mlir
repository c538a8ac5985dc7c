// RUN: ck-opt %s --split-input-file --convert-tile-to-wave --cse --verify-diagnostics | FileCheck %s

!buffer = !ck_plan.buffer<f16>
!in = tensor<64x200xf16>
!operand = tensor<64x32xf16>
!acc = tensor<64x64xf32>
#in = #ck_kernel.view<[d0 in 64 stride 200, d1 in 200 stride 1]>

// The operands run ahead, and the transpose costs nothing.
//   CHECK-LABEL: @main_loop
//         CHECK: scf.for
//         CHECK:   ck_wave.produce attributes {ahead}
// CHECK-COUNT-2:     ck_wave.store_shared
//     CHECK-NOT:   ck_wave.convert_layout
//         CHECK:   ck_wave.mma "mfma_f32_16x16x16_f16"
//         CHECK: #ck_wave.pipeline<prefetch = 2, tail_first = true, ignores_zeros = true>
//         CHECK: ck_wave.reduce sum {{.*}} {lanes} : {{.*}} -> tensor<64x2xf32
//         CHECK: ck_wave.convert_layout {{.*}} through
//         CHECK: ck_wave.reduce sum {{.*}} {lanes} : {{.*}} -> tensor<64x1xf32
func.func @main_loop(%on: i1, %a: !buffer, %y: !ck_plan.buffer<f32>) {
  ck_kernel.tiles #ck_kernel.axes<[]> steps [] when %on sources(%a, %y : !buffer, !ck_plan.buffer<f32>)
      views [#in, #ck_kernel.view<[d0 in 64 stride 1]>]
      attributes {schedule = #ck.schedule<waves = [2, 2], prefetch = 2>, variant = #ck_kernel.variant<>} {
  ^bb0(%A: !in, %Y: memref<64xf32>):
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %end = arith.constant 200 : index
    %zeros = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %end step %c32 iter_args(%acc = %zeros) -> !acc {
      %x = ck_tile.load %A[%c0, %k] : !in -> !operand
      %turned = ck_tile.transpose %x : !operand -> tensor<32x64xf16>
      %next = ck_tile.mma %x, %turned, %acc : !operand, tensor<32x64xf16> -> !acc
      scf.yield %next : !acc
    }
    %rows = ck_tile.reduce sum %sum along 1 : !acc -> tensor<64x1xf32>
    ck_tile.store %rows, %Y[%c0] : tensor<64x1xf32> -> memref<64xf32>
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
!tile = tensor<32x32xf32>
#view = #ck_kernel.view<[d0 in 32 stride 32, d1 in 32 stride 1]>

// A load is made again in the layout that is wanted, but a scan's result moves.
//   CHECK-LABEL: @disagreement
//         CHECK: ck_wave.scan
//         CHECK: ck_wave.convert_layout {{.*}} through
//     CHECK-NOT: ck_wave.convert_layout
//         CHECK: ck_wave.store %
func.func @disagreement(%on: i1, %x: !buffer, %y: !buffer) {
  ck_kernel.tiles #ck_kernel.axes<[]> steps [] when %on sources(%x, %y : !buffer, !buffer) views [#view, #view]
      attributes {schedule = #ck.schedule<waves = [1, 1]>, variant = #ck_kernel.variant<>} {
  ^bb0(%X: !tile, %Y: memref<32x32xf32>):
    %c0 = arith.constant 0 : index
    %0 = ck_tile.load %X[%c0, %c0] : !tile -> !tile
    %1 = ck_tile.scan sum %0 along 1 : !tile
    %2 = ck_tile.transpose %0 : !tile -> !tile
    // expected-remark @+1 {{this tile is needed in another layout, so 4608 bytes pass through shared memory, between 2 barriers}}
    %3 = ck_tile.transpose %1 : !tile -> !tile
    %4 = math.fma %1, %2, %3 : !tile
    ck_tile.store %4, %Y[%c0, %c0] : !tile -> memref<32x32xf32>
  }
  return
}
