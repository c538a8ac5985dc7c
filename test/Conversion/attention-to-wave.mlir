// RUN: ck-opt %s --split-input-file --convert-kernel-to-wave --cse | FileCheck %s

!buffer = !ck_plan.buffer<f16>

// The queries stay in registers, and so do the probabilities.
//   CHECK-LABEL: @mfma
//         CHECK: ck_wave.load %arg1
//         CHECK: scf.for
//         CHECK:   ck_wave.produce attributes {ahead}
// CHECK-COUNT-2:     ck_wave.store_shared
//         CHECK:   ck_wave.mma "mfma_f32_16x16x16_f16"
//         CHECK:   scf.if
//         CHECK:     ck_wave.fill
//         CHECK:   ck_wave.reduce max {{.*}} {lanes, quiet} : {{.*}} -> tensor<64x1xf32
//         CHECK:   ck_wave.reduce sum {{.*}} {quiet} : {{.*}} -> tensor<64x32xf32
//     CHECK-NOT:   ck_wave.store_shared
//         CHECK:   ck_wave.slice
//         CHECK:   ck_wave.mma
//         CHECK: } {ck_wave.pipeline = #ck_wave.pipeline<prefetch = 1>}
//         CHECK: ck_wave.reduce sum {{.*}} {lanes, quiet}
//         CHECK: ck_wave.store %
func.func @mfma(%on: i1, %q: !buffer, %k: !buffer, %o: !ck_plan.buffer<f32>) {
  ck_kernel.attention #ck_kernel.axes<[m 256, n 32, step 256, k 32]> when %on
      operands(%q, %k, %k : !buffer, !buffer, !buffer) outputs(%o : !ck_plan.buffer<f32>)
      views [#ck_kernel.view<[d0 stride 32, d3 stride 1]>, #ck_kernel.view<[d2 stride 32, d3 stride 1]>,
             #ck_kernel.view<[d2 stride 32, d1 stride 1]>, #ck_kernel.view<[d0 stride 32, d1 stride 1]>]
      attributes {causal, schedule = #ck.schedule<tile = [64, 32, 32], waves = [4, 1]>} {
  ^bb0(%acc: f32):
    ck_kernel.yield %acc : f32
  } score {
  ^bb0(%score: f32):
    ck_kernel.yield %score : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f16>

// CHECK-LABEL: @wgmma
//       CHECK: #ck_wave.roles<consumers = 128, mbarriers = true>
//       CHECK: ck_wave.produce {
//       CHECK:   ck_wave.tma_load
//       CHECK: scf.for
//       CHECK:   ck_wave.produce attributes {ahead}
//       CHECK:     ck_wave.tma_load
//       CHECK:     ck_wave.tma_load
//       CHECK:   ck_wave.wgmma {{.*}} {overwrites, transposed}
//       CHECK:   ck_wave.wgmma {{.*}}, (tensor<64x16xf16
module attributes {ck.target = "sm_90a"} {
  func.func @wgmma(%on: i1, %q: !buffer, %k: !buffer, %o: !ck_plan.buffer<f32>) {
    ck_kernel.attention #ck_kernel.axes<[m 256, n 64, step 256, k 64]> when %on
        operands(%q, %k, %k : !buffer, !buffer, !buffer) outputs(%o : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 stride 64, d3 stride 1]>, #ck_kernel.view<[d2 stride 64, d3 stride 1]>,
               #ck_kernel.view<[d2 stride 64, d1 stride 1]>, #ck_kernel.view<[d0 stride 64, d1 stride 1]>]
        attributes {schedule = #ck.schedule<tile = [64, 64, 64], waves = [4, 1], copy = engine, buffers = 2, loaders = 4>,
                    variant = #ck_kernel.variant<alignment = 16>} {
    ^bb0(%acc: f32):
      ck_kernel.yield %acc : f32
    } score {
    ^bb0(%score: f32):
      ck_kernel.yield %score : f32
    }
    return
  }
}
