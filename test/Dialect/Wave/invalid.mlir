// RUN: ck-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{swizzle entry 4 must be a multiple of 16 below its own bit, but is 16}}
!shared = !ck_wave.shared<8 by 8, f32, buffers 1, fast 1, panel 8, swizzle [0, 0, 0, 0, 16]>

// -----

!tile = tensor<8x4xf32, #ck_wave.layout<[thread 8:1], [register 4:1], fragment 4>>
func.func @shared_shape(%i: i32, %shared: !ck_wave.shared<4 by 4, f32, buffers 1, fast 1, panel 4>) {
  // expected-error @+1 {{must access one of the equal parts of}}
  %0 = ck_wave.load_shared plain %shared[%i, 0] : !ck_wave.shared<4 by 4, f32, buffers 1, fast 1, panel 4> -> !tile
  return
}

// -----

!shared = !ck_wave.shared<64 by 64, f16, buffers 2, fast 1, panel 64, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32, 64]>
!mbarriers = !ck_wave.shared<4 by 1, i64, buffers 1, fast 1, panel 1>
func.func @taps(%map: !ck_plan.tensor_map, %shared: !shared, %full: !mbarriers, %i: i32, %tap: i16) {
  // expected-error @+1 {{takes 1 to 5 coordinates, and no taps or two fewer, but has 2 and 1}}
  ck_wave.tma_load %map[%i, %i] taps[%tap] to %shared[%i] mbarrier %full[%i] {bytes = 8192 : i32} : !shared, !mbarriers
  return
}

// -----

!shared = !ck_wave.shared<64 by 64, f16, buffers 1, fast 1, panel 64>
!acc = tensor<64x64xf32, #ck_wave.layout<[thread 8:4, register 2:2, thread 4:32], [register 2:1, thread 4:1, register 8:4], fragment 4>>
module attributes {ck.target = "sm_90a"} {
  func.func @unswizzled(%shared: !shared, %i: i32, %acc: !acc) {
    // expected-error @+1 {{needs panels of 32, 64 or 128 bytes with the hardware's swizzle}}
    %0 = ck_wave.wgmma "wgmma_k16"(f16, f16) %shared, (%shared) [%i], %acc {transposed} : !shared, (!shared), !acc
    return
  }
}
