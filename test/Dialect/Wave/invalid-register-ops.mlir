// RUN: ck-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{d0 must be one of the 2 axes, and unless it is a batch, linear in a view}}
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 4, n 4]>, #ck_kernel.view<[d0 mod 2 stride 1]>, width 8>

// -----

// expected-error @+1 {{a window's view must not depend on axis 1, which is along neither side}}
#window = #ck_wave.window<m by k, #ck_kernel.axes<[m 4, n 4]>, #ck_kernel.view<[d1 stride 1]>, width 8>

// -----

// expected-error @+1 {{a layout's digits must not overlap or skip registers, but one has weight 4 after 8}}
#layout = #ck_wave.layout<[thread 8:1], [thread 2:4], fragment 1>

// -----

// expected-error @+1 {{a layout's fragment must be a power of two that divides its 6 registers, but is 4}}
#layout = #ck_wave.layout<[register 6:1], [], fragment 4>

// -----

!tile = tensor<8x4xf32, #ck_wave.layout<[thread 8:1], [register 4:1], fragment 4>>
!other = tensor<8x4xf32, #ck_wave.layout<[register 8:1], [thread 4:1], fragment 1>>
func.func @map_across_threads(%tile: !tile) {
  // expected-error @+1 {{input 0 must have the result's shape and threads}}
  %0 = ck_wave.map(%tile) : (!tile) -> !other {
  ^bb0(%x: f32):
    ck_wave.yield %x : f32
  }
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @atomic_minimum(%tile: tensor<16x16xi32, #layout>, %buffer: !ck_plan.buffer<i32>, %i: i32) {
  // expected-error @+1 {{can be an atomic 'sum' of 32 or 64 bits, or 'max' of such integers, but is 'min' of 'i32'}}
  ck_wave.store %tile, %buffer : !ck_plan.buffer<i32> through #window[] at(%i, %i : i32, i32) in_bounds [true, true]
      {atomic = #ck<fold min>} : tensor<16x16xi32, #layout>
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:4], [register 4:1, thread 4:1], fragment 4>
!halves = tensor<16x16xf16, #layout>
module attributes {ck.target = "gfx942"} {
  func.func @not_the_layout_of_the_instruction(%a: !halves, %acc: tensor<16x16xf32, #layout>) {
    // expected-error @+1 {{must have its elements in the lanes and registers where}}
    %0 = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %a, %acc {transposed} : !halves, !halves, tensor<16x16xf32, #layout>
    return
  }
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#other = #ck_wave.layout<[thread 16:1, thread 2:64], [register 4:1, thread 4:16], fragment 4>
!halves = tensor<16x16xf16, #layout>
module attributes {ck.target = "gfx942"} {
  func.func @shapes_of_a_product(%a: !halves, %acc: tensor<32x16xf32, #other>) {
    // expected-error @+1 {{cannot add the product of [16, 16] and [16, 16] to [32, 16]}}
    %0 = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %a, %acc : !halves, !halves, tensor<32x16xf32, #other>
    return
  }
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @too_few_threads(%buffer: !ck_plan.buffer<f32>, %on: i1, %n: index, %i: i32) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 32 {
    // expected-error @+1 {{has a layout that needs 64 threads, but its kernel has 32}}
    %0 = ck_wave.load %buffer : !ck_plan.buffer<f32> if %on through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : tensor<16x16xf32, #layout>
  }
  return
}
