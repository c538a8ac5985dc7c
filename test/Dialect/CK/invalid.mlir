// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @no_arrow(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{layout "mk,nk" must have one '->' between the operands and the result}}
  %0 = ck.gemm "mk,nk" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @not_a_letter(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{must use the letters a-z and A-Z alone, but has the term 'm1'}}
  %0 = ck.gemm "m1,n1->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @repeated_letter(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{repeats the letter 'k' in the term 'kk'}}
  %0 = ck.gemm "kk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @term_count(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{must have a term per operand, but has 1 for 2}}
  %0 = ck.gemm "mk->mk" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @term_length(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{term 'bmk' must have a letter per axis, but has 3 for 'tensor<4x4xf32>'}}
  %0 = ck.gemm "bmk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @lonely_letter(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{each letter must be in at least two terms, but 'k' is in one of}}
  %0 = ck.gemm "mk,nj->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @one_never_broadcasts(%a: tensor<4x4xf32>, %b: tensor<4x1xf32>) {
  // expected-error @+1 {{extents of 'k' must match, but are 4 in 'mk' and 1 in 'nk'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x1xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @element_type(%a: tensor<4x4xi4>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of i8, ui8, i32, f64}}
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<4x4xi4>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @float_to_integer(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{sums in 'f32', which takes 'ck.requant' to become 'i8'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xi8>
  return
}

// -----

func.func @compute_count(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{'compute' must have 1 or 2 types, but has 3}}
  %0 = ck.gemm "mk,nk->mn" %a, %b compute(f16, f16, f16) : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @compute_type(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{'compute' must name tf32 or a float type that operands may have, but names 'i8'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b compute(i8) : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @zero_point_count(%a: tensor<4x4xi8>, %b: tensor<4x4xi8>, %z: i32, %t: tensor<3xi32>) {
  // expected-error @+1 {{must have a zero point per operand, but has 1}}
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%z : i32) : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  return
}

// -----

func.func @zero_points_of_floats(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %z: i32, %t: tensor<3xi32>) {
  // expected-error @+1 {{zero points need 8-bit integers, but operand 0 is multiplied as 'f32'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%z, %z : i32, i32) : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @first_zero_point(%a: tensor<4x4xi8>, %b: tensor<4x4xi8>, %z: i32, %t: tensor<3xi32>) {
  // expected-error @+1 {{first zero point must be a scalar, but is 'tensor<3xi32>'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%t, %z : tensor<3xi32>, i32) : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  return
}

// -----

func.func @second_zero_point(%a: tensor<4x4xi8>, %b: tensor<4x4xi8>, %z: i32, %t: tensor<3xi32>) {
  // expected-error @+1 {{second zero point must have a value per channel 'n', as 'tensor<4xi32>' has, but is 'tensor<3xi32>'}}
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%z, %t : i32, tensor<3xi32>) : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  return
}

// -----

func.func @schedule_length(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{a schedule's 'tile' must have 3 entries, but has 2}}
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<tile = [16, 16]>} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @schedule_range(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{a schedule's 'split_k' must be between 1 and 65535, but has 0}}
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<split_k = 0>} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @epilogue_letters(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{epilogue must map 'mn' to 'mn', but is "mn->nm"}}
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32> epilogue "mn->nm" {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return
}

// -----

func.func @epilogue_without_product(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %s: f32) {
  // expected-error @+1 {{epilogue must have a layout, and a body that takes the product first}}
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32> epilogue "mn->mn" {
    ck.yield %s : f32
  }
  return
}

// -----

func.func @conv_letters(%a: tensor<1x8x4xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{the filter's term must have the letters 'kcx' in any order, but is 'kyc'}}
  %0 = ck.conv "nwc,kyc->nwk" %a, %b : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x6x2xf32>
  return
}

// -----

func.func @conv_channels(%a: tensor<1x8x4xf32>, %b: tensor<2x3x5xf32>) {
  // expected-error @+1 {{extents of 'c' must match, but are 4 in 'nwc' and 5 in 'kxc'}}
  %0 = ck.conv "nwc,kxc->nwk" %a, %b : tensor<1x8x4xf32>, tensor<2x3x5xf32> -> tensor<1x6x2xf32>
  return
}

// -----

func.func @clause_length(%a: tensor<1x8x4xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{'strides' must have an entry per spatial axis, but has 2 for 1}}
  %0 = ck.conv "nwc,kxc->nwk" %a, %b strides [1, 1] : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x6x2xf32>
  return
}

// -----

func.func @clause_range(%a: tensor<1x8x4xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{'pad_end' must be at least 0, but has -1}}
  %0 = ck.conv "nwc,kxc->nwk" %a, %b pad_end [-1] : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x6x2xf32>
  return
}

// -----

func.func @output_extent(%a: tensor<1x8x4xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{along 'w', an input of 8 padded by 1 and 0, a filter of 3, stride 2 and dilation 1 give an output of 4, but it is 6}}
  %0 = ck.conv "nwc,kxc->nwk" %a, %b strides [2] pad_begin [1] : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x6x2xf32>
  return
}

// -----

func.func @no_window(%a: tensor<1x8x4xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{dilation 9 leave no room for a window}}
  %0 = ck.conv "nwc,kxc->nwk" %a, %b dilations [9] : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x?x2xf32>
  return
}

// -----

func.func @missing_sizes(%a: tensor<1x6x2xf32>, %b: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs 'sizes', as the result's extent of 'w' is dynamic}}
  %0 = ck.conv_bwd_data "nwk,kxc->nwc" %a, %b : tensor<1x6x2xf32>, tensor<2x3x4xf32> -> tensor<1x?x4xf32>
  return
}

// -----

func.func @wrong_sizes(%a: tensor<1x6x2xf32>, %b: tensor<1x8x4xf32>) {
  // expected-error @+1 {{'sizes' must match the result, but gives 2 for 'x', which is 3}}
  %0 = ck.conv_bwd_weight "nwk,nwc->kxc" %a, %b sizes [2] : tensor<1x6x2xf32>, tensor<1x8x4xf32> -> tensor<2x3x4xf32>
  return
}

// -----

func.func @map_drops_a_letter(%a: tensor<4x4xf32>) {
  // expected-error @+1 {{result must have every letter, but 'm' lacks 'n'}}
  %0 = ck.map "mn->m" %a : tensor<4x4xf32> -> tensor<4xf32> {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return
}

// -----

func.func @map_unknown_extent(%a: tensor<4x4xf32>) {
  // expected-error @+1 {{extent of 'b' must be static, as no operand has it}}
  %0 = ck.map "mn->bmn" %a : tensor<4x4xf32> -> tensor<?x4x4xf32> {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return
}

// -----

func.func @map_arguments(%a: tensor<4x4xui8>) {
  // expected-error @+1 {{body must take ('i8'), but takes ('f32')}}
  %0 = ck.map "mn->mn" %a : tensor<4x4xui8> -> tensor<4x4xf32> {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return
}

// -----

func.func @map_rank(%a: f32) {
  // expected-error @+1 {{takes tensors of at most 16 axes, but has one of 17}}
  %0 = ck.map "->abcdefghijklmnopq" %a : f32 -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32> {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return
}

// -----

func.func @map_yield(%a: tensor<4x4xf32>) {
  %0 = ck.map "mn->mn" %a : tensor<4x4xf32> -> tensor<4x4xf16> {
  ^bb0(%x: f32):
    // expected-error @+1 {{must yield 'f16' for 'tensor<4x4xf16>', but yields 'f32'}}
    ck.yield %x : f32
  }
  return
}

// -----

func.func @map_body(%a: tensor<4x4xf32>) {
  %0 = ck.map "mn->mn" %a : tensor<4x4xf32> -> tensor<4x4xf32> {
  ^bb0(%x: f32):
    // expected-error @+1 {{cannot be in the body of 'ck.map', which holds scalar arith and math ops}}
    %1 = arith.negf %a : tensor<4x4xf32>
    ck.yield %x : f32
  }
  return
}

// -----

func.func @bias_narrows(%a: tensor<4x4xi8>, %b: i32) {
  // expected-error @+1 {{the bias must widen to the input's type, but 'i8' does not hold every 'i32'}}
  %0 = ck.bias %a, %b : tensor<4x4xi8>, i32
  return
}

// -----

func.func @axes_count(%a: tensor<4x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{'axes' must have an entry per axis of the bias, but has 0 for 'tensor<4xf32>'}}
  %0 = ck.bias %a, %b : tensor<4x4xf32>, tensor<4xf32>
  return
}

// -----

func.func @axes_range(%a: tensor<4x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{'axes' must be below the input's rank of 2 and not negative, but has 2}}
  %0 = ck.bias %a, %b axes [2] : tensor<4x4xf32>, tensor<4xf32>
  return
}

// -----

func.func @axes_repeat(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @+1 {{'axes' repeats 0}}
  %0 = ck.bias %a, %b axes [0, 0] : tensor<4x4xf32>, tensor<4x4xf32>
  return
}

// -----

func.func @axes_extent(%a: tensor<4x4xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{extents must match along axis 1, but are 4 in the input and 3 in the scale}}
  %0 = ck.scale %a, %b axes [1] : tensor<4x4xf32>, tensor<3xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @scale_shape(%a: tensor<4x4xf32>, %b: f32) {
  // expected-error @+1 {{must keep the shape, but maps 'tensor<4x4xf32>' to 'tensor<4xf32>'}}
  %0 = ck.scale %a, %b : tensor<4x4xf32>, f32 -> tensor<4xf32>
  return
}

// -----

func.func @scale_zero_point(%a: tensor<4x4xf32>, %b: f32, %z: i32) {
  // expected-error @+1 {{a zero point needs an integer input, but it is 'f32'}}
  %0 = ck.scale %a, %b zero_point %z : tensor<4x4xf32>, f32 -> tensor<4x4xf32>
  return
}

// -----

func.func @integer_activation(%a: tensor<4x4xi32>) {
  // expected-error @+1 {{on integers only 'relu' exists, but this is 'tanh' on 'i32'}}
  %0 = ck.activation tanh %a : tensor<4x4xi32>
  return
}

// -----

func.func @float_clamp(%a: tensor<4x4xf32>, %b: f32) {
  // expected-error @+1 {{'zero_point' and 'clamp' need an integer result, but it is 'f8E5M2'}}
  %0 = ck.requant nearest_even %a, %b clamp [0, 1] : tensor<4x4xf32>, f32 -> tensor<4x4xf8E5M2>
  return
}

// -----

func.func @clamp_range(%a: tensor<4x4xf32>, %b: f32) {
  // expected-error @+1 {{'clamp' must be [lo, hi] with -128 <= lo <= hi <= 127, but is [0, 200]}}
  %0 = ck.requant nearest_even %a, %b clamp [0, 200] : tensor<4x4xf32>, f32 -> tensor<4x4xi8>
  return
}

// -----

// expected-error @+1 {{'ck.layout' of argument 0 must be like strided<[?, 1]>, but is 3}}
func.func private @layout_kind(tensor<4x4xf32> {ck.layout = 3})

// -----

// expected-error @+1 {{must have one stride per axis, but has 1 for 'tensor<4x4xf32>'}}
func.func private @layout_rank(tensor<4x4xf32> {ck.layout = strided<[1]>})

// -----

// expected-error @+1 {{must have no offset}}
func.func private @layout_offset(tensor<4x4xf32> {ck.layout = strided<[4, 1], offset: ?>})

// -----

// expected-error @+1 {{must have no negative stride, but has -4}}
func.func private @layout_sign(tensor<4x4xf32> {ck.layout = strided<[-4, 1]>})

// -----

// expected-error @+1 {{'ck.layout' of result 0 must not overlap itself, but has the stride 3 where the faster axes reach offset 3}}
func.func private @layout_overlap() -> (tensor<4x4xf32> {ck.layout = strided<[3, 1]>})

// -----

// expected-error @+1 {{an argument takes 'ck.layout', but not "ck.alias"}}
func.func private @argument_attribute(tensor<4x4xf32> {ck.alias = 0})

// -----

// expected-error @+1 {{a result takes 'ck.layout' and 'ck.alias', but not "ck.stride"}}
func.func private @result_attribute() -> (tensor<4x4xf32> {ck.stride = 0})

// -----

// expected-error @+1 {{'ck.alias' of result 0 must number one of the 1 arguments, but is 1}}
func.func private @alias_range(tensor<4x4xf32>) -> (tensor<4x4xf32> {ck.alias = 1})

// -----

// expected-error @+1 {{must name a tensor like 'tensor<4x4xf32>', but argument 0 is 'tensor<4x4xi8>'}}
func.func private @alias_type(tensor<4x4xi8>) -> (tensor<4x4xf32> {ck.alias = 0})

// -----

// expected-error @+1 {{'ck.alias' of result 1 names argument 0, as result 0 does}}
func.func private @alias_twice(tensor<4x4xf32>) -> (tensor<4x4xf32> {ck.alias = 0}, tensor<4x4xf32> {ck.alias = 0})

// -----

// expected-error @+1 {{does not take the attribute "ck.target"}}
func.func private @function_attribute() attributes {ck.target = "gfx942"}

// -----

// expected-error @+1 {{'ck.target' must be a string, but is 942}}
module attributes {ck.target = 942} {}
