// RUN: ck-opt %s --ck-pipeline --split-input-file --verify-diagnostics -o /dev/null

func.func @unsupported_op(%x: tensor<2x3x3x5xf32>) -> tensor<6x6x5x2xf32> {
  %room = tensor.empty() : tensor<6x6x5x2xf32>
  // expected-error @+1 {{'linalg.winograd_filter_transform' op cannot be compiled}}
  %0 = linalg.winograd_filter_transform fmr(F_4_3) ins(%x : tensor<2x3x3x5xf32>)
      outs(%room : tensor<6x6x5x2xf32>) -> tensor<6x6x5x2xf32>
  return %0 : tensor<6x6x5x2xf32>
}

// -----

func.func @scale(%x: tensor<4xf32>) -> tensor<4xi8> {
  %0 = ck.map "n->n" %x : tensor<4xf32> -> tensor<4xi8> {
  ^bb0(%a: f32):
    // expected-error @+1 {{cannot round to f8E8M0FNU; compute the exponent}}
    %1 = arith.truncf %a : f32 to f8E8M0FNU
    %2 = arith.bitcast %1 : f8E8M0FNU to i8
    ck.yield %2 : i8
  }
  return %0 : tensor<4xi8>
}

// -----

// expected-error @+1 {{expected a tensor of at most 16 axes with a supported element type, but found 'tensor<4xf80>'}}
func.func @unsupported_type(%x: tensor<4xf80>) {
  return
}

// -----

func.func @scalar_result(%x: f32) -> f32 {
  // expected-error @+1 {{but found 'f32'}}
  return %x : f32
}

// -----

// expected-error @+1 {{a tensor may span at most 17592186044416 elements}}
func.func @too_large(%x: tensor<4294967296x4294967296xf32>) {
  return
}

// -----

// expected-error @+1 {{a program must be a single block}}
func.func @two_blocks() {
  cf.br ^other
^other:
  return
}

// -----

func.func @constant_clause(%x: tensor<1x8x4xf32>, %w: tensor<2x3x4xf32>) -> tensor<1x?x2xf32> {
  %zero = arith.constant 0 : index
  // expected-error @+1 {{the stride along 'w' must be between 1 and 2147483647, but is 0}}
  %0 = ck.conv "nwc,kxc->nwk" %x, %w strides [%zero] : tensor<1x8x4xf32>, tensor<2x3x4xf32> -> tensor<1x?x2xf32>
  return %0 : tensor<1x?x2xf32>
}

// -----

func.func @extents_behind_a_cast(%x: tensor<4xf32>, %y: tensor<5xf32>) -> tensor<?xf32> {
  %a = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %b = tensor.cast %y : tensor<5xf32> to tensor<?xf32>
  // expected-error @+1 {{extents of 'a' must match, but are 4 in 'a' and 5 in 'a'}}
  %0 = arith.addf %a, %b : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @alias_of_a_factor(%a: tensor<4x4xf32>) -> (tensor<4x4xf32> {ck.alias = 0}) {
  // expected-error @+1 {{result 0 may share the buffer of argument 0, which must then be read only at the element being written}}
  %0 = ck.gemm "mk,nk->mn" %a, %a : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// -----

func.func @alias_transposed(%a: tensor<4x4xf32>) -> (tensor<4x4xf32> {ck.alias = 0}) {
  // expected-error @+1 {{read only at the element being written}}
  %0 = ck.map "mn->nm" %a : tensor<4x4xf32> -> tensor<4x4xf32> {
  ^bb0(%x: f32):
    ck.yield %x : f32
  }
  return %0 : tensor<4x4xf32>
}

// -----

func.func @scalar_type(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = ck.map "m->m" %a : tensor<4xf32> -> tensor<4xf32> {
  ^bb0(%x: f32):
    // expected-error @+1 {{an integer of 1 to 64 bits or a float that tensors may hold, but has 'f128'}}
    %wide = arith.extf %x : f32 to f128
    %y = arith.truncf %wide : f128 to f32
    ck.yield %y : f32
  }
  return %0 : tensor<4xf32>
}

// -----

func.func @rounding_mode(%a: tensor<4xf32>) -> tensor<4xf16> {
  // expected-error @+1 {{must round to nearest even, but rounds toward_zero}}
  %0 = arith.truncf %a toward_zero : tensor<4xf32> to tensor<4xf16>
  return %0 : tensor<4xf16>
}

// -----

func.func @fixed_tile_without_a_pad_value(%x: tensor<1x8x4xi8>, %w: tensor<2x3x4xi8>) -> tensor<1x7x2xi32> {
  %z = arith.constant 300 : i32
  // expected-error @+1 {{cannot meet the schedule: tiles can be padded only with one zero point, in the range of its operand's type}}
  %0 = ck.conv "nwc,kxc->nwk" %x, %w pad_begin [1] zero_points(%z, %z : i32, i32) {schedule = #ck.schedule<tile = [16, 16, 32]>}
       : tensor<1x8x4xi8>, tensor<2x3x4xi8> -> tensor<1x7x2xi32>
  return %0 : tensor<1x7x2xi32>
}

// -----

#row = #ck_kernel.view<[d0 stride 1]>
func.func @too_many_resident_steps(%x: tensor<65536xf32>, %on: i1) -> tensor<65536xf32> {
  %in = ck_plan.argument 0 : <f32>
  %out = ck_plan.result 0 : <f32>
  // expected-error @+1 {{cannot meet the schedule: a resident reduction has at most 32 steps, but this has 64}}
  ck_kernel.reduce #ck_kernel.axes<[k 65536]> when %on inputs(%in : !ck_plan.buffer<f32>) outputs(%out : !ck_plan.buffer<f32>) views [#row, #row]
      attributes {rows = #ck_kernel.rows<resident = true>, schedule = #ck.schedule<tile = [1, 1, 1024], waves = [4, 1], split_k = 1>} {
  ^bb0(%a: f32):
    %sum = ck_kernel.fold sum %a : f32
    %share = arith.divf %a, %sum : f32
    ck_kernel.yield %share : f32
  }
  %length = arith.constant 65536 : index
  %y = ck_plan.tensor %out[%length] : <f32> -> tensor<65536xf32>
  return %y : tensor<65536xf32>
}
