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
  ck_wave.tma_load %map[%i, %i] taps[%tap] to %shared[%i, 0] {bytes = 8192 : i32} : !shared mbarriers %full : !mbarriers
  return
}

// -----

!shared = !ck_wave.shared<64 by 64, f16, buffers 2, fast 1, panel 64, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32, 64]>
func.func @rank(%map: !ck_plan.tensor_map, %shared: !shared, %i: i32) {
  // expected-error @+1 {{takes 1 to 5 coordinates, but has 6}}
  ck_wave.tma_store %shared[%i] to %map[%i, %i, %i, %i, %i, %i] : !shared
  return
}

// -----

!mbarriers = !ck_wave.shared<4 by 1, i64, buffers 1, fast 1, panel 1>
func.func @remote(%full: !mbarriers, %i: i32, %on: i1) {
  // expected-error @+1 {{cannot wait for copies at another workgroup's mbarrier}}
  ck_wave.mbarrier_arrive %full[%i] if %on of %i {after_copies} : !mbarriers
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

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
!shared = !ck_wave.shared<64 by 64, f16, buffers 1, fast 1, panel 64>
func.func @store_of_other_type(%tile: !tile, %shared: !shared, %i: i32) {
  // expected-error @+1 {{must access one of the equal parts of}}
  ck_wave.store_shared %tile, %shared[%i] : !tile, !shared
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
!shared = !ck_wave.shared<64 by 64, f16, buffers 1, fast 1, panel 64>
func.func @short_copies(%buffer: !ck_plan.buffer<f16>, %on: i1, %shared: !shared, %i: i32) {
  // expected-error @+1 {{copies fragments of 4 to 16 bytes, and not of 8 if it is packed, but has 8}}
  ck_wave.async_copy packed %buffer : !ck_plan.buffer<f16> if %on to %shared[%i] : !shared through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : tensor<16x16xf16, #layout>
  return
}

// -----

func.func @producer_that_waits() {
  // expected-error @+1 {{cannot be in 'ck_wave.produce'}}
  ck_wave.produce { ck_wave.barrier }
  return
}

// -----

// Two waves each have a sum, which is not the sum of the row.
!tile = tensor<1x128xf32, #ck_wave.layout<[], [thread 128:1], fragment 1>>
module attributes {ck.target = "gfx942"} {
  func.func @partial_as_whole(%tile: !tile) {
    // expected-error @+1 {{needs results of ('tensor<1x2xf32}}
    %0 = ck_wave.reduce sum %tile sides [false, true] {lanes} : (!tile) -> tensor<1x1xf32, #ck_wave.layout<[], [], fragment 1>>
    return
  }
}

// -----

!tile = tensor<1x128xf32, #ck_wave.layout<[], [thread 128:1], fragment 1>>
module attributes {ck.target = "gfx942"} {
  func.func @scan_across_waves(%tile: !tile) {
    // expected-error @+1 {{needs 512 bytes of scratch memory, but has 0}}
    %0 = ck_wave.scan sum %tile : !tile
    return
  }
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
!other = tensor<16x16xf32, #ck_wave.layout<[thread 16:4], [register 4:1, thread 4:1], fragment 4>>
func.func @conversion_in_place(%tile: !tile) {
  // expected-error @+1 {{needs 16 bytes of scratch memory, but has 0}}
  %0 = ck_wave.convert_layout %tile : !tile -> !other
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
!other = tensor<16x16xf32, #ck_wave.layout<[thread 16:4], [register 4:1, thread 4:1], fragment 4>>
func.func @shuffle_of_all_bits(%tile: !tile) {
  // expected-error @+1 {{must only trade the thread's bit 1 for a register's}}
  %0 = ck_wave.butterfly_shuffle %tile across 1 : !tile -> !other
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
!other = tensor<16x16xf32, #ck_wave.layout<[thread 16:4], [register 4:1, thread 4:1], fragment 4>>
func.func @wait_that_converts(%tile: !tile) {
  // expected-error @+1 {{must give the type that it takes}}
  %0 = ck_wave.wgmma_wait leaving 0(%tile : !tile) -> !other
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
!shared = !ck_wave.shared<16 by 16, f16, buffers 1, fast 1, panel 16>
module attributes {ck.target = "gfx1250"} {
  func.func @multicast_of_lanes(%buffer: !ck_plan.buffer<f16>, %on: i1, %shared: !shared, %i: i32) {
    // expected-error @+1 {{can multicast only boxes}}
    ck_wave.async_copy lanes %buffer : !ck_plan.buffer<f16> if %on to %shared[%i] : !shared multicast %i through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : tensor<16x16xf16, #layout>
    return
  }
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
!shared = !ck_wave.shared<16 by 16, f16, buffers 1, fast 1, panel 16>
module attributes {ck.target = "gfx1250"} {
  func.func @scattered_boxes(%buffer: !ck_plan.buffer<f16>, %on: i1, %shared: !shared, %i: i32) {
    // expected-error @+1 {{needs each wave to have consecutive lines of all panels}}
    ck_wave.async_copy boxes %buffer : !ck_plan.buffer<f16> if %on to %shared[%i] : !shared through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : tensor<16x16xf16, #layout>
    return
  }
}
