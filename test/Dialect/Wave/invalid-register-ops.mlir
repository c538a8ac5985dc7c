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

// -----

// The operands hold k in fragments of different lengths.
!a = tensor<64x32xf16, #ck_wave.layout<[thread 4:1, register 2:8, thread 4:4, thread 2:64], [register 4:1, register 2:4, thread 4:16], fragment 4>>
!b = tensor<64x32xf16, #ck_wave.layout<[thread 16:1, thread 2:128, register 2:8], [register 8:1, thread 4:16], fragment 8>>
!acc = tensor<64x64xf32, #ck_wave.layout<[thread 16:1, thread 2:128, register 2:8], [register 4:1, register 2:4, thread 4:16, thread 2:64], fragment 4>>
module attributes {ck.target = "gfx942"} {
  func.func @long_fragment(%a: !a, %b: !b, %acc: !acc) {
    // expected-error @+1 {{operand 1 must have its elements in the lanes and registers where mfma_f32_16x16x16_f16 has them}}
    %0 = ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) %a, %b, %acc {transposed} : !a, !b, !acc
    return
  }
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @narrow_iota(%i: i32) {
  // expected-error @+1 {{needs a tile of 'i64', but has one of 'f32'}}
  %0 = ck_wave.iota through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @other_filler(%tile: !tile, %i: i32) {
  // expected-error @+1 {{needs a tile of 'i32', but has one of 'f32'}}
  %0 = ck_wave.fill %tile, %i : i32 through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 16, n 16]>, #ck_kernel.view<[d0 stride 16, d1 stride 1]>, width 4>
func.func @offsets_of_floats(%buffer: !ck_plan.buffer<f32>, %tile: !tile, %i: i32) {
  // expected-error @+1 {{needs row offsets of 'tensor<16x1xi32}}
  ck_wave.store %tile, %buffer : !ck_plan.buffer<f32> through #window[] at(%i, %i : i32, i32) row_offsets(%tile : !tile) in_bounds [true, true] : !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
func.func @sign_of_floats(%tile: !tile) {
  // expected-error @+1 {{needs a tile of 'i8', but has one of 'f32'}}
  %0 = ck_wave.flip_sign %tile : !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
func.func @slice_beyond(%tile: !tile) {
  // expected-error @+1 {{must take an aligned part with the same threads}}
  %0 = ck_wave.slice %tile[0, 16] : !tile -> !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
func.func @transpose_that_moves(%tile: !tile) {
  // expected-error @+1 {{must give}}
  %0 = ck_wave.transpose %tile : !tile -> !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
func.func @scalar_of_many(%tile: !tile) {
  // expected-error @+1 {{needs a tile of 1 by 1}}
  %0 = ck_wave.extract %tile : !tile
  return
}

// -----

#layout = #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>
!tile = tensor<16x16xf32, #layout>
!other = tensor<16x16xf32, #ck_wave.layout<[thread 16:4], [register 4:1, thread 4:1], fragment 4>>
func.func @broadcast_that_moves(%tile: !tile) {
  // expected-error @+1 {{must leave each element with its threads}}
  %0 = ck_wave.broadcast %tile : !tile -> !other
  return
}

// -----

!tile = tensor<16x16xf32, #ck_wave.layout<[thread 16:1], [register 4:1, thread 4:16], fragment 4>>
!other = tensor<16x16xf32, #ck_wave.layout<[thread 16:4], [register 4:0, thread 4:1], fragment 1>>
func.func @factors_of_other_threads(%tile: !tile, %factors: !other) {
  // expected-error @+1 {{a factor for each of a thread's rows or columns}}
  %0 = ck_wave.rescale %tile, %factors : !tile, !other
  return
}

// -----

!shared = !ck_wave.shared<16 by 64, f16, buffers 1, fast 1, panel 64>
func.func @view_that_is_not_transposed(%shared: !shared) {
  // expected-error @+1 {{must give '!ck_wave.shared<64 by 16}}
  %0 = ck_wave.transpose_shared %shared : !shared -> !shared
  return
}
