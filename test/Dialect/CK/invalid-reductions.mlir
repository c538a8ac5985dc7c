// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @result_count(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{must have a term per result, but has 2 for 1}}
  %0 = ck.reduce "mn->m,m" over "n" %x : tensor<4x6xf32> -> tensor<4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @unknown_over(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{'over' must have letters of the operands or taps, each once, but is "k"}}
  %0 = ck.reduce "mn->m" over "k" %x : tensor<4x6xf32> -> tensor<4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @lost_letter(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{each result must have every letter that is not reduced, but 'm' lacks 'n'}}
  %0 = ck.reduce "mn->m" %x : tensor<4x6xf32> -> tensor<4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @part_of_over(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{each result must have all or none of 'mn', but one is 'm'}}
  %0 = ck.reduce "mn->m" over "mn" %x : tensor<4x6xf32> -> tensor<4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @new_dynamic_letter(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{extent of 'k' must be static, as no operand has it}}
  %0 = ck.reduce "mn->mk" over "n" %x : tensor<4x6xf32> -> tensor<4x?xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @unfolded(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{result 0 lacks 'n', but depends on it other than through 'ck.fold'}}
  %0 = ck.reduce "mn->m" over "n" %x : tensor<4x6xf32> -> tensor<4xf32> {
  ^bb0(%e: f32):
    ck.yield %e : f32
  }
  return
}

// -----

func.func @unfolded_image(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{result 0 lacks 'x', but depends on it}}
  %0 = ck.reduce "nWc->nwc" over "x" %image windows "Wwx" window [3] : tensor<1x8x4xf32> -> tensor<1x6x4xf32> {
  ^bb0(%e: f32):
    ck.yield %e : f32
  }
  return
}

// -----

func.func @index(%x: tensor<4x6xf32>) {
  %0 = ck.reduce "mn->mn" %x : tensor<4x6xf32> -> tensor<4x6xf32> {
  ^bb0(%e: f32):
    // expected-error @+1 {{must have letters among 'mn', each once, but has 'k'}}
    %i = ck.index "k"
    ck.yield %e : f32
  }
  return
}

// -----

func.func @fold(%x: tensor<4x6xf32>) {
  %0 = ck.reduce "mn->mn" %x : tensor<4x6xf32> -> tensor<4x6xf32> {
  ^bb0(%e: f32):
    // expected-error @+1 {{'argmax' takes a value and an integer position, but has ('f32')}}
    %s = ck.fold argmax %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @fold_in_a_map(%x: tensor<4x6xf32>) {
  %0 = ck.map "mn->mn" %x : tensor<4x6xf32> -> tensor<4x6xf32> {
  ^bb0(%e: f32):
    // expected-error @+1 {{expects parent op 'ck.reduce'}}
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @window_letters(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{'windows' must have three letters of their own per spatial axis}}
  %0 = ck.reduce "nWc->nwc" over "x" %image windows "Ww" window [3] : tensor<1x8x4xf32> -> tensor<1x6x4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @no_image(%at: tensor<1x6x4xf32>) {
  // expected-error @+1 {{must read 'W' and write 'w', and be over neither}}
  %0 = ck.reduce "nwc->nwc" over "x" %at windows "Wwx" window [3] : tensor<1x6x4xf32> -> tensor<1x6x4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @gradient_keeps_taps(%at: tensor<1x6x4xf32>) {
  // expected-error @+1 {{a gradient must be over the taps 'x'}}
  %0 = ck.reduce "nwc->nWxc" %at windows "Wwx" window [3] : tensor<1x6x4xf32> -> tensor<1x8x3x4xf32> {
  ^bb0(%e: f32):
    %s = ck.fold sum %e : f32
    ck.yield %s : f32
  }
  return
}

// -----

func.func @no_window(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{needs 'window', the extents of the taps}}
  %0 = ck.pool max "nwc->nwc" %image : tensor<1x8x4xf32> -> tensor<1x8x4xf32>
  return
}

// -----

func.func @empty_window(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{'window' must be at least 1, but has 0}}
  %0 = ck.pool max "nwc->nwc" %image window [0] : tensor<1x8x4xf32> -> tensor<1x8x4xf32>
  return
}

// -----

func.func @window_count(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{a window of 3, stride 1 and dilation 1 give an output of 6, but it is 8}}
  %0 = ck.pool max "nwc->nwc" %image window [3] : tensor<1x8x4xf32> -> tensor<1x8x4xf32>
  return
}

// -----

func.func @no_sizes(%open: tensor<1x?x4xf32>) {
  // expected-error @+1 {{needs 'sizes'}}
  %0 = ck.pool_bwd average "nwc->nwc" %open window [3] : tensor<1x?x4xf32> -> tensor<1x?x4xf32>
  return
}

// -----

func.func @no_positions(%at: tensor<1x6x4xf32>) {
  // expected-error @+1 {{must map dy, positions to dx, but has 1 operands and 1 results}}
  %0 = ck.pool_bwd max "nwc->nwc" %at window [3] : tensor<1x6x4xf32> -> tensor<1x8x4xf32>
  return
}

// -----

func.func @no_taps(%image: tensor<1x8x4xf32>) {
  // expected-error @+1 {{the term of the columns must have the letters 'nwcx' in any order, but is 'nwc'}}
  %0 = ck.im2col "nwc->nwc" %image window [3] : tensor<1x8x4xf32> -> tensor<1x6x4xf32>
  return
}

// -----

func.func @float_positions(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{positions must be i32 or i64}}
  %0 = ck.aggregate argmax "mn->m" %x : tensor<4x6xf32> -> tensor<4xf32>
  return
}

// -----

func.func @integer_mean(%bytes: tensor<4x6xi8>) {
  // expected-error @+1 {{needs floats}}
  %0 = ck.aggregate mean "mn->m" %bytes : tensor<4x6xi8> -> tensor<4xi8>
  return
}

// -----

func.func @float_to_integer(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{does not convert 'f32' to 'i8'}}
  %0 = ck.aggregate max "mn->m" %x : tensor<4x6xf32> -> tensor<4xi8>
  return
}

// -----

func.func @new_letter(%row: tensor<4xf32>) {
  // expected-error @+1 {{the first operand must have every letter, but 'm' lacks 'n'}}
  %0 = ck.aggregate sum "m->mn" %row : tensor<4xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @softmax_shrinks(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the term of the result must have the letters 'mn' in any order, but is 'm'}}
  %0 = ck.softmax "mn->m" over "n" %x : tensor<4x6xf32> -> tensor<4xf32>
  return
}

// -----

func.func @epsilon(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{'epsilon' must be finite and not negative}}
  %0 = ck.norm "mn->mn" over "n" %x epsilon -1.0 : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @statistic(%x: tensor<4x6xf32>, %row: tensor<4xf32>, %column: tensor<6xf32>) {
  // expected-error @+1 {{the term of a statistic must have the letters 'm' in any order, but is 'n'}}
  %0 = ck.norm_bwd_data "mn,mn,n,m->mn" over "n" %x, %x, %column, %row
     : tensor<4x6xf32>, tensor<4x6xf32>, tensor<6xf32>, tensor<4xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @no_named_letter(%x: tensor<4x6xf32>, %w: tensor<3x6x6xf32>, %sizes: tensor<3xi32>) {
  // expected-error @+1 {{'groups' must name letters, each once}}
  %0 = ck.gemm "mk,gkn->mn" %x, %w groups("", %sizes : tensor<3xi32>) : tensor<4x6xf32>, tensor<3x6x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @named_group(%x: tensor<4x6xf32>, %w: tensor<3x6x6xf32>, %sizes: tensor<3xi32>) {
  // expected-error @+1 {{'groups' must name the only m, n or k letter}}
  %0 = ck.gemm "mk,gkn->mn" %x, %w groups("g", %sizes : tensor<3xi32>) : tensor<4x6xf32>, tensor<3x6x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @stacked_sum(%x: tensor<4x6xf32>, %w: tensor<3x6x6xf32>, %sizes: tensor<3xi32>) {
  // expected-error @+1 {{'g' must be in the result and an operand}}
  %0 = ck.gemm "mk,gkn->mn" %x, %w groups("k", %sizes : tensor<3xi32>) : tensor<4x6xf32>, tensor<3x6x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @group_sizes(%w: tensor<3x6x6xf32>, %pairs: tensor<3x2xi32>, %stack: tensor<3x4x6xf32>) {
  // expected-error @+1 {{must have a size per group and letter, as 'tensor<3x3xi32>' has}}
  %0 = ck.gemm "gmk,gkn->gmn" %stack, %w groups("mnk", %pairs : tensor<3x2xi32>)
     : tensor<3x4x6xf32>, tensor<3x6x6xf32> -> tensor<3x4x6xf32>
  return
}

// -----

func.func @block_rank(%x: tensor<4x6xf32>, %q: tensor<4x6xi4>) {
  // expected-error @+1 {{'block' must have an entry per axis}}
  %0 = ck.dequant %q, %x block [1] : tensor<4x6xi4>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @block_size(%x: tensor<4x6xf32>, %q: tensor<4x6xi4>) {
  // expected-error @+1 {{'block' must have extents of at least 1, but has 0}}
  %0 = ck.dequant %q, %x block [1, 0] : tensor<4x6xi4>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @partial_block(%x: tensor<4x1xf32>, %q: tensor<4x6xi4>) {
  // expected-error @+1 {{must have a value per block, as 'tensor<4x2xf32>' has}}
  %0 = ck.dequant %q, %x block [1, 4] : tensor<4x6xi4>, tensor<4x1xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @scale_shape(%x: tensor<4x6xf32>, %q: tensor<4x6xi4>) {
  // expected-error @+1 {{must have a value per block, as 'tensor<4x3xf32>' has}}
  %0 = ck.dequant %q, %x block [1, 2] : tensor<4x6xi4>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @writes_four_bits(%bytes: tensor<4x6xi8>) {
  // expected-error @+1 {{may transpose a tensor of 'i4', but not compute one}}
  %0 = ck.map "mn->mn" %bytes : tensor<4x6xi8> -> tensor<4x6xi4> {
  ^bb0(%e: i8):
    %n = arith.trunci %e : i8 to i4
    ck.yield %n : i4
  }
  return
}

// -----

func.func @col2im_of_two(%x: tensor<2x7x3x8xf16>) {
  // expected-error @+1 {{one tensor to one}}
  %0 = ck.col2im "nwxc,nwxc->nwc" %x, %x window [3] : tensor<2x7x3x8xf16>, tensor<2x7x3x8xf16> -> tensor<2x9x8xf16>
  return
}

// -----

func.func @weights_without_statistics(%x: tensor<8x4xf32>) {
  // expected-error @+1 {{dy, x, mean, inverse deviation to dgamma, dbeta}}
  %0:2 = ck.norm_bwd_weight "mn,mn->n,n" %x, %x : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<4xf32>, tensor<4xf32>
  return
}

// -----

func.func @yields_no_element(%x: tensor<4x8xf8E8M0FNU>) {
  %two = arith.constant 2.0 : f8E8M0FNU
  // expected-error @+1 {{may transpose a tensor of 'f8E8M0FNU', but not compute one}}
  %0 = ck.map "ab->ba" %x : tensor<4x8xf8E8M0FNU> -> tensor<8x4xf8E8M0FNU> {
  ^bb0(%e: f8E8M0FNU):
    ck.yield %two : f8E8M0FNU
  }
  return
}
