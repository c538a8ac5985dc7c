// RUN: ck-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{only a step's extent may vary, and only by batch, unlike that of axis 1}}
#axes = #ck_kernel.axes<[batch 2, m d0 + 1]>

// -----

// expected-error @+1 {{the bound and the stride of coordinate 0 must not depend on an axis}}
#view = #ck_kernel.view<[d0 stride d1]>

// -----

!buffer = !ck_plan.buffer<f32>
func.func @output_along_a_step(%on: i1, %y: !buffer) {
  // expected-error @+1 {{an output must not depend on the step axis 0}}
  ck_kernel.sum_partials #ck_kernel.axes<[step 4]> when %on partials(%y : !buffer) outputs(%y : !buffer) views [#ck_kernel.view<[d0 stride 1]>, #ck_kernel.view<[d0 stride 1]>] {
  ^bb0(%sum: f32):
    ck_kernel.yield %sum : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @missing_symbol(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{uses s0, but has 0 symbols}}
  ck_kernel.map #ck_kernel.axes<[m s0]> when %on outputs(%y : !buffer) views [#ck_kernel.view<[d0 stride 1]>] {
    ck_kernel.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @peeled_rows(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{needs batches of contiguous rows to be peeled}}
  ck_kernel.reduce #ck_kernel.axes<[m 4, k 8]> when %on outputs(%y : !buffer) views [#ck_kernel.view<[d0 stride 1]>] attributes {rows = #ck_kernel.rows<peeled = true>} {
    ck_kernel.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @redundant_rows(%on: i1, %y: !buffer, %x: f32) {
  // expected-error @+1 {{needs a split axis to be redundant}}
  ck_kernel.reduce #ck_kernel.axes<[m 4, k 8]> when %on outputs(%y : !buffer) views [#ck_kernel.view<[d0 stride 1]>] attributes {rows = #ck_kernel.rows<redundant = true>} {
    ck_kernel.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f32>
func.func @too_few_views(%on: i1, %y: !buffer) {
  // expected-error @+1 {{must have a view per buffer, but has 1 for 2}}
  ck_kernel.map #ck_kernel.axes<[m 4]> when %on inputs(%y : !buffer) outputs(%y : !buffer) views [#ck_kernel.view<[d0 stride 1]>] {
  ^bb0(%x: f32):
    ck_kernel.yield %x : f32
  }
  return
}

// -----

!buffer = !ck_plan.buffer<f16>
#k = #ck_kernel.view<[d0 stride 1]>
func.func @narrow_accumulator(%on: i1, %y: !buffer) {
  // expected-error @+1 {{must accumulate in f32, f64 or i32, but has 'f16'}}
  ck_kernel.matmul #ck_kernel.axes<[k 4]> when %on operands(%y, %y : !buffer, !buffer) compute(f16, f16) -> f16
      outputs(%y : !buffer) views [#k, #k, #ck_kernel.view<[]>] {
  ^bb0(%acc: f16):
    ck_kernel.yield %acc : f16
  }
  return
}

// -----

func.func @fusion_without_an_anchor(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a GEMM, a convolution or an attention}}
  %0 = ck_kernel.fusion -> tensor<4xf32> {
    ck_kernel.yield %x : tensor<4xf32>
  }
  return
}

// -----

// expected-error @+1 {{a variant's offsets must have 32 or 64 bits, but have 48}}
#variant = #ck_kernel.variant<offset_bits = 48>

// -----

!buffer = !ck_plan.buffer<f32>
func.func @half_a_state(%on: i1, %y: !buffer, %x: f32) {
  ck_kernel.reduce #ck_kernel.axes<[k 8]> when %on outputs(%y : !buffer) views [#ck_kernel.view<[]>] {
    // expected-error @+1 {{has no state of 'argmax'}}
    %0 = ck_kernel.fold argmax %x : f32
    ck_kernel.yield %0 : f32
  }
  return
}

// -----

func.func @tensor_without_extents(%on: i1, %y: !ck_plan.buffer<f32>) {
  // expected-error @+1 {{needs a source and a view for 'memref<64xf32>'}}
  ck_kernel.tiles #ck_kernel.axes<[batch 64]> steps [16] when %on sources(%y : !ck_plan.buffer<f32>) views [#ck_kernel.view<[d0 stride 1]>] {
  ^bb0(%i: index, %Y: memref<64xf32>):
  }
  return
}

// -----

func.func @negative_extent(%on: i1, %y: !ck_plan.buffer<f32>) {
  // expected-error @+1 {{needs extents that are not negative}}
  ck_kernel.tiles #ck_kernel.axes<[batch 64]> steps [16] when %on sources(%y : !ck_plan.buffer<f32>) views [#ck_kernel.view<[d0 in -1 stride 1]>] {
  ^bb0(%i: index, %Y: memref<?xf32>):
  }
  return
}

// -----

!x = tensor<8x16xf32>
func.func @tiles_at_other_points(%x: !x) {
  // expected-error @+1 {{must compute all its results at the same points}}
  %0 = ck_kernel.tile_fusion ["m"] -> !x {
    %1 = ck.map "mn->mn" %x : !x -> !x {
    ^bb0(%a: f32):
      ck.yield %a : f32
    }
    ck_kernel.yield %1 : !x
  }
  return
}
