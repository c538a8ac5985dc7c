// Convolutions with an epilogue or a prologue.

// alpha c
func.func @conv_scale(%x: tensor<2x3x5x5x2x16xf16>, %w: tensor<2x24x3x3x3x16xf16>, %alpha: f32)
    -> tensor<2x3x5x5x2x24xf16> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x24xf32>
  %y = ck.scale %c, %alpha : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf16>
  return %y : tensor<2x3x5x5x2x24xf16>
}

// alpha c + beta d
func.func @conv_bilinear(%x: tensor<2x3x5x5x2x16xf16>, %w: tensor<2x24x3x3x3x16xf16>, %d: tensor<2x3x5x5x2x24xf16>,
                         %alpha: f32, %beta: f32) -> tensor<2x3x5x5x2x24xf16> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x24xf32>
  %p = ck.scale %c, %alpha : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %q = ck.scale %d, %beta : tensor<2x3x5x5x2x24xf16>, f32 -> tensor<2x3x5x5x2x24xf32>
  %sum = arith.addf %p, %q : tensor<2x3x5x5x2x24xf32>
  %y = arith.truncf %sum : tensor<2x3x5x5x2x24xf32> to tensor<2x3x5x5x2x24xf16>
  return %y : tensor<2x3x5x5x2x24xf16>
}

// alpha c
func.func @conv_bwd_data_scale(%dy: tensor<2x3x5x5x2x24xf16>, %w: tensor<2x24x3x3x3x16xf16>, %alpha: f32)
    -> tensor<2x3x5x5x2x16xf16> {
  %c = ck.conv_bwd_data "ndhwgk,gkzyxc->ndhwgc" %dy, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x24xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x16xf32>
  %y = ck.scale %c, %alpha : tensor<2x3x5x5x2x16xf32>, f32 -> tensor<2x3x5x5x2x16xf16>
  return %y : tensor<2x3x5x5x2x16xf16>
}

// alpha c + beta d
func.func @conv_bwd_data_bilinear(%dy: tensor<2x3x5x5x2x24xf16>, %w: tensor<2x24x3x3x3x16xf16>,
                                  %d: tensor<2x3x5x5x2x16xf16>, %alpha: f32, %beta: f32) -> tensor<2x3x5x5x2x16xf16> {
  %c = ck.conv_bwd_data "ndhwgk,gkzyxc->ndhwgc" %dy, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x24xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x16xf32>
  %p = ck.scale %c, %alpha : tensor<2x3x5x5x2x16xf32>, f32 -> tensor<2x3x5x5x2x16xf32>
  %q = ck.scale %d, %beta : tensor<2x3x5x5x2x16xf16>, f32 -> tensor<2x3x5x5x2x16xf32>
  %sum = arith.addf %p, %q : tensor<2x3x5x5x2x16xf32>
  %y = arith.truncf %sum : tensor<2x3x5x5x2x16xf32> to tensor<2x3x5x5x2x16xf16>
  return %y : tensor<2x3x5x5x2x16xf16>
}

// alpha c
func.func @conv_bwd_weight_scale(%dy: tensor<2x3x5x5x2x24xf16>, %x: tensor<2x3x5x5x2x16xf16>, %alpha: f32)
    -> tensor<2x24x3x3x3x16xf16> {
  %c = ck.conv_bwd_weight "ndhwgk,ndhwgc->gkzyxc" %dy, %x pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x24xf16>, tensor<2x3x5x5x2x16xf16> -> tensor<2x24x3x3x3x16xf32>
  %y = ck.scale %c, %alpha : tensor<2x24x3x3x3x16xf32>, f32 -> tensor<2x24x3x3x3x16xf16>
  return %y : tensor<2x24x3x3x3x16xf16>
}

// alpha c + beta d
func.func @conv_bwd_weight_bilinear(%dy: tensor<2x3x5x5x2x24xf16>, %x: tensor<2x3x5x5x2x16xf16>,
                                    %d: tensor<2x24x3x3x3x16xf16>, %alpha: f32, %beta: f32)
    -> tensor<2x24x3x3x3x16xf16> {
  %c = ck.conv_bwd_weight "ndhwgk,ndhwgc->gkzyxc" %dy, %x pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x24xf16>, tensor<2x3x5x5x2x16xf16> -> tensor<2x24x3x3x3x16xf32>
  %p = ck.scale %c, %alpha : tensor<2x24x3x3x3x16xf32>, f32 -> tensor<2x24x3x3x3x16xf32>
  %q = ck.scale %d, %beta : tensor<2x24x3x3x3x16xf16>, f32 -> tensor<2x24x3x3x3x16xf32>
  %sum = arith.addf %p, %q : tensor<2x24x3x3x3x16xf32>
  %y = arith.truncf %sum : tensor<2x24x3x3x3x16xf32> to tensor<2x24x3x3x3x16xf16>
  return %y : tensor<2x24x3x3x3x16xf16>
}

// c s_in s_wei s_out
func.func @convscale(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>, %s_in: f32, %s_wei: f32,
                     %s_out: f32) -> tensor<2x3x5x5x2x24xf8E4M3FNUZ> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %u = ck.scale %c, %s_in : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %v = ck.scale %u, %s_wei : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %y = ck.requant nearest_even %v, %s_out : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  return %y : tensor<2x3x5x5x2x24xf8E4M3FNUZ>
}

// c / s_in / s_wei / s_out
func.func @convinvscale(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>, %s_in: f32,
                        %s_wei: f32, %s_out: f32) -> tensor<2x3x5x5x2x24xf8E4M3FNUZ> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %v = ck.map "ndhwgk,,,->ndhwgk" %c, %s_in, %s_wei, %s_out
     : tensor<2x3x5x5x2x24xf32>, f32, f32, f32 -> tensor<2x3x5x5x2x24xf32> {
  ^bb0(%e: f32, %a: f32, %b: f32, %d: f32):
    %0 = arith.divf %e, %a : f32
    %1 = arith.divf %0, %b : f32
    %2 = arith.divf %1, %d : f32
    ck.yield %2 : f32
  }
  %one = arith.constant 1.0 : f32
  %y = ck.requant nearest_even %v, %one : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  return %y : tensor<2x3x5x5x2x24xf8E4M3FNUZ>
}

// relu(c s_in s_wei) s_out
func.func @convscale_relu(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>, %s_in: f32,
                          %s_wei: f32, %s_out: f32) -> tensor<2x3x5x5x2x24xf8E4M3FNUZ> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %u = ck.scale %c, %s_in : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %v = ck.scale %u, %s_wei : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %r = ck.activation relu %v : tensor<2x3x5x5x2x24xf32>
  %y = ck.requant nearest_even %r, %s_out : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  return %y : tensor<2x3x5x5x2x24xf8E4M3FNUZ>
}

// (c s_in s_wei + d) s_out
func.func @convscale_add(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>,
                         %d: tensor<2x3x5x5x2x24xf32>, %s_in: f32, %s_wei: f32, %s_out: f32)
    -> tensor<2x3x5x5x2x24xf8E4M3FNUZ> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %u = ck.scale %c, %s_in : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %v = ck.scale %u, %s_wei : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %sum = arith.addf %v, %d : tensor<2x3x5x5x2x24xf32>
  %y = ck.requant nearest_even %sum, %s_out : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  return %y : tensor<2x3x5x5x2x24xf8E4M3FNUZ>
}

// v s_out and the largest magnitude of v = c s_in s_wei
func.func @convscale_amax(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>, %s_in: f32,
                          %s_wei: f32, %s_out: f32) -> (tensor<2x3x5x5x2x24xf8E4M3FNUZ>, tensor<f32>) {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %u = ck.scale %c, %s_in : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %v = ck.scale %u, %s_wei : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %y = ck.requant nearest_even %v, %s_out : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  %amax = ck.aggregate amax "ndhwgk->" %v : tensor<2x3x5x5x2x24xf32> -> tensor<f32>
  return %y, %amax : tensor<2x3x5x5x2x24xf8E4M3FNUZ>, tensor<f32>
}

// The same with v = relu(c s_in s_wei)
func.func @convscale_relu_amax(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E4M3FNUZ>, %s_in: f32,
                               %s_wei: f32, %s_out: f32) -> (tensor<2x3x5x5x2x24xf8E4M3FNUZ>, tensor<f32>) {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E4M3FNUZ> -> tensor<2x3x5x5x2x24xf32>
  %u = ck.scale %c, %s_in : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %v = ck.scale %u, %s_wei : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %r = ck.activation relu %v : tensor<2x3x5x5x2x24xf32>
  %y = ck.requant nearest_even %r, %s_out : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  %amax = ck.aggregate amax "ndhwgk->" %r : tensor<2x3x5x5x2x24xf32> -> tensor<f32>
  return %y, %amax : tensor<2x3x5x5x2x24xf8E4M3FNUZ>, tensor<f32>
}

// The convolution of s x0 + x1 with s w0 + w1, which are computed on the way to shared memory.
func.func @conv_scaleadd_ab(%x0: tensor<2x3x5x5x2x16xf16>, %x1: tensor<2x3x5x5x2x16xf16>,
                            %w0: tensor<2x24x3x3x3x16xf16>, %w1: tensor<2x24x3x3x3x16xf16>, %s: f16)
    -> tensor<2x3x5x5x2x24xf16> {
  %x = ck.map "ndhwgc,ndhwgc,->ndhwgc" %x0, %x1, %s
     : tensor<2x3x5x5x2x16xf16>, tensor<2x3x5x5x2x16xf16>, f16 -> tensor<2x3x5x5x2x16xf16> {
  ^bb0(%a: f16, %b: f16, %factor: f16):
    %0 = arith.mulf %factor, %a : f16
    %1 = arith.addf %0, %b : f16
    ck.yield %1 : f16
  }
  %w = ck.map "gkzyxc,gkzyxc,->gkzyxc" %w0, %w1, %s
     : tensor<2x24x3x3x3x16xf16>, tensor<2x24x3x3x3x16xf16>, f16 -> tensor<2x24x3x3x3x16xf16> {
  ^bb0(%a: f16, %b: f16, %factor: f16):
    %0 = arith.mulf %factor, %a : f16
    %1 = arith.addf %0, %b : f16
    ck.yield %1 : f16
  }
  %y = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x24xf16>
  return %y : tensor<2x3x5x5x2x24xf16>
}

// The same in integers, which wrap.
func.func @conv_scaleadd_ab_int8(%x0: tensor<2x3x5x5x2x16xi8>, %x1: tensor<2x3x5x5x2x16xi8>,
                                 %w0: tensor<2x24x3x3x3x16xi8>, %w1: tensor<2x24x3x3x3x16xi8>, %s: i8)
    -> tensor<2x3x5x5x2x24xi8> {
  %x = ck.map "ndhwgc,ndhwgc,->ndhwgc" %x0, %x1, %s
     : tensor<2x3x5x5x2x16xi8>, tensor<2x3x5x5x2x16xi8>, i8 -> tensor<2x3x5x5x2x16xi8> {
  ^bb0(%a: i8, %b: i8, %factor: i8):
    %0 = arith.muli %factor, %a : i8
    %1 = arith.addi %0, %b : i8
    ck.yield %1 : i8
  }
  %w = ck.map "gkzyxc,gkzyxc,->gkzyxc" %w0, %w1, %s
     : tensor<2x24x3x3x3x16xi8>, tensor<2x24x3x3x3x16xi8>, i8 -> tensor<2x24x3x3x3x16xi8> {
  ^bb0(%a: i8, %b: i8, %factor: i8):
    %0 = arith.muli %factor, %a : i8
    %1 = arith.addi %0, %b : i8
    ck.yield %1 : i8
  }
  %y = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xi8>, tensor<2x24x3x3x3x16xi8> -> tensor<2x3x5x5x2x24xi8>
  return %y : tensor<2x3x5x5x2x24xi8>
}

// relu(a1 c + a2 d0 + d1[g, k])
func.func @conv_scaleadd_scaleadd_relu(%x: tensor<2x3x5x5x2x16xf16>, %w: tensor<2x24x3x3x3x16xf16>,
                                       %d0: tensor<2x3x5x5x2x24xf16>, %d1: tensor<2x24xf16>, %a1: f32, %a2: f32)
    -> tensor<2x3x5x5x2x24xf16> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x24xf32>
  %p = ck.scale %c, %a1 : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %q = ck.scale %d0, %a2 : tensor<2x3x5x5x2x24xf16>, f32 -> tensor<2x3x5x5x2x24xf32>
  %e = arith.addf %p, %q : tensor<2x3x5x5x2x24xf32>
  %f = ck.bias %e, %d1 axes [4, 5] : tensor<2x3x5x5x2x24xf32>, tensor<2x24xf16>
  %r = ck.activation relu %f : tensor<2x3x5x5x2x24xf32>
  %y = arith.truncf %r : tensor<2x3x5x5x2x24xf32> to tensor<2x3x5x5x2x24xf16>
  return %y : tensor<2x3x5x5x2x24xf16>
}

// The same, where c and the result wrap to i8.
func.func @conv_scaleadd_scaleadd_relu_int8(%x: tensor<2x3x5x5x2x16xi8>, %w: tensor<2x24x3x3x3x16xi8>,
                                            %d0: tensor<2x3x5x5x2x24xf32>, %d1: tensor<2x24xf32>, %a1: f32, %a2: f32)
    -> tensor<2x3x5x5x2x24xi8> {
  %c = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xi8>, tensor<2x24x3x3x3x16xi8> -> tensor<2x3x5x5x2x24xi8>
  %p = ck.scale %c, %a1 : tensor<2x3x5x5x2x24xi8>, f32 -> tensor<2x3x5x5x2x24xf32>
  %q = ck.scale %d0, %a2 : tensor<2x3x5x5x2x24xf32>, f32 -> tensor<2x3x5x5x2x24xf32>
  %e = arith.addf %p, %q : tensor<2x3x5x5x2x24xf32>
  %f = ck.bias %e, %d1 axes [4, 5] : tensor<2x3x5x5x2x24xf32>, tensor<2x24xf32>
  %r = ck.activation relu %f : tensor<2x3x5x5x2x24xf32>
  %whole = arith.fptosi %r : tensor<2x3x5x5x2x24xf32> to tensor<2x3x5x5x2x24xi32>
  %y = arith.trunci %whole : tensor<2x3x5x5x2x24xi32> to tensor<2x3x5x5x2x24xi8>
  return %y : tensor<2x3x5x5x2x24xi8>
}
