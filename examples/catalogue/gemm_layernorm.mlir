// A matrix product, its epilogue, and a normalization of the rows.

// norm(c + bias[n] + d0[m, n]), from the means of the value and of its square.
func.func @gemm_add_add_layernorm(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>, %bias: tensor<80xf32>,
                                  %d0: tensor<72x80xf16>, %gamma: tensor<80xf32>, %beta: tensor<80xf32>)
    -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %biased = ck.bias %c, %bias axes [1] : tensor<72x80xf32>, tensor<80xf32>
  %x = ck.bias %biased, %d0 axes [0, 1] : tensor<72x80xf32>, tensor<72x80xf16>
  %y = ck.reduce "mn,n,n->mn" over "n" %x, %gamma, %beta
     : tensor<72x80xf32>, tensor<80xf32>, tensor<80xf32> -> tensor<72x80xf16> {
  ^bb0(%e: f32, %g: f32, %s: f32):
    %count = arith.constant 80.0 : f32
    %square = arith.mulf %e, %e : f32
    %sum = ck.fold sum %e : f32
    %squares = ck.fold sum %square : f32
    %m = arith.divf %sum, %count : f32
    %mean_square = arith.divf %squares, %count : f32
    %square_mean = arith.mulf %m, %m : f32
    %v = arith.subf %mean_square, %square_mean : f32
    %epsilon = arith.constant 1.0e-5 : f32
    %padded = arith.addf %v, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    %centred = arith.subf %e, %m : f32
    %unit = arith.mulf %centred, %inverse : f32
    %scaled = arith.mulf %unit, %g : f32
    %shifted = arith.addf %scaled, %s : f32
    %narrow = arith.truncf %shifted : f32 to f16
    ck.yield %narrow : f16
  }
  return %y : tensor<72x80xf16>
}

// norm(relu(c + d0[n]) + d1[m, n]), with stable statistics.
func.func @gemm_add_relu_add_layernorm(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>, %d0: tensor<80xf16>,
                                       %d1: tensor<72x80xf16>, %gamma: tensor<80xf16>, %beta: tensor<80xf16>)
    -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d0 axes [1] : tensor<72x80xf32>, tensor<80xf16>
  %r = ck.activation relu %e : tensor<72x80xf32>
  %x = ck.bias %r, %d1 axes [0, 1] : tensor<72x80xf32>, tensor<72x80xf16>
  %y = ck.norm "mn,n,n->mn" over "n" %x, %gamma, %beta
     : tensor<72x80xf32>, tensor<80xf16>, tensor<80xf16> -> tensor<72x80xf16>
  return %y : tensor<72x80xf16>
}
