// RUN: ck-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{only a step's extent may vary, and only by batch, unlike that of axis 1}}
#axes = #ck_tile.axes<[batch 2, m d0 + 1]>

// -----

// expected-error @+1 {{the bound and the stride of coordinate 0 must not depend on an axis}}
#view = #ck_tile.view<[d0 stride d1]>

// -----

// expected-error @+1 {{d0 must be one of the 2 axes, and unless it is a batch, linear in a view}}
#window = #ck_tile.window<m by n, #ck_tile.axes<[m 4, n 4]>, #ck_tile.view<[d0 mod 2 stride 1]>, width 8>

// -----

// expected-error @+1 {{a window's view must not depend on axis 1, which is along neither side}}
#window = #ck_tile.window<m by k, #ck_tile.axes<[m 4, n 4]>, #ck_tile.view<[d1 stride 1]>, width 8>

// -----

// expected-error @+1 {{a layout's digits must not overlap or skip registers, but one has weight 4 after 8}}
#layout = #ck_tile.layout<[thread 8:1], [thread 2:4], fragment 1>

// -----

// expected-error @+1 {{a layout's fragment must be a power of two that divides its 6 registers, but is 4}}
#layout = #ck_tile.layout<[register 6:1], [], fragment 4>

// -----

// expected-error @+1 {{swizzle entry 4 must be a multiple of 16 below its own bit, but is 16}}
!shared = !ck_tile.shared<8 by 8, f32, buffers 1, fast 1, panel 8, swizzle [0, 0, 0, 0, 16]>

// -----

!tile = tensor<8x4xf32, #ck_tile.layout<[thread 8:1], [register 4:1], fragment 4>>
func.func @shared_shape(%i: i32, %shared: !ck_tile.shared<4 by 4, f32, buffers 1, fast 1, panel 4>) {
  // expected-error @+1 {{must access one of the equal parts of}}
  %0 = ck_tile.read_shared own %shared[%i, 0] : !ck_tile.shared<4 by 4, f32, buffers 1, fast 1, panel 4> -> !tile
  return
}

// -----

!tile = tensor<8x4xf32, #ck_tile.layout<[thread 8:1], [register 4:1], fragment 4>>
!other = tensor<8x4xf32, #ck_tile.layout<[register 8:1], [thread 4:1], fragment 1>>
func.func @map_across_threads(%tile: !tile) {
  // expected-error @+1 {{input 0 must have the result's shape and threads}}
  %0 = ck_tile.map(%tile) : (!tile) -> !other {
  ^bb0(%x: f32):
    ck_tile.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @output_along_a_step(%on: i1, %y: !buffer) {
  // expected-error @+1 {{the output must not depend on the step axis 0}}
  ck_tile.contraction #ck_tile.axes<[step 4]> when %on factors(%y : !buffer) output(%y : !buffer) views [#ck_tile.view<[d0 stride 1]>, #ck_tile.view<[d0 stride 1]>] attributes {types = [f32, f32]} {
  ^bb0(%sum: f32):
    ck_tile.yield %sum : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @missing_symbol(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{uses s0, but has 0 symbols}}
  ck_tile.contraction #ck_tile.axes<[m s0]> when %on output(%y : !buffer) views [#ck_tile.view<[d0 stride 1]>] attributes {types = []} {
    ck_tile.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @peeled_map(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{needs batches of contiguous rows to be peeled}}
  ck_tile.contraction #ck_tile.axes<[m 4]> when %on output(%y : !buffer) views [#ck_tile.view<[d0 stride 1]>] attributes {peeled, types = []} {
    ck_tile.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @redundant_map(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{needs a reduction with a split axis to be redundant}}
  ck_tile.contraction #ck_tile.axes<[m 4]> when %on output(%y : !buffer) views [#ck_tile.view<[d0 stride 1]>] attributes {redundant, types = []} {
    ck_tile.yield %x : f32
  }
  return
}
