// Tensor contractions: a gemm may have any number of batch, m, n and k letters.

// alpha c
func.func @contraction_scale(%a: tensor<6x8x5x8xf32>, %b: tensor<4x12x5x8xf32>, %alpha: f32) -> tensor<6x8x4x12xf32> {
  %c = ck.gemm "abkl,cdkl->abcd" %a, %b : tensor<6x8x5x8xf32>, tensor<4x12x5x8xf32> -> tensor<6x8x4x12xf32>
  %y = ck.scale %c, %alpha : tensor<6x8x4x12xf32>, f32 -> tensor<6x8x4x12xf32>
  return %y : tensor<6x8x4x12xf32>
}

// alpha c + beta d
func.func @contraction_bilinear(%a: tensor<6x8x5x8xf64>, %b: tensor<4x12x5x8xf64>, %d: tensor<6x8x4x12xf64>,
                                %alpha: f64, %beta: f64) -> tensor<6x8x4x12xf64> {
  %c = ck.gemm "abkl,cdkl->abcd" %a, %b : tensor<6x8x5x8xf64>, tensor<4x12x5x8xf64> -> tensor<6x8x4x12xf64>
  %p = ck.scale %c, %alpha : tensor<6x8x4x12xf64>, f64 -> tensor<6x8x4x12xf64>
  %q = ck.scale %d, %beta : tensor<6x8x4x12xf64>, f64 -> tensor<6x8x4x12xf64>
  %y = arith.addf %p, %q : tensor<6x8x4x12xf64>
  return %y : tensor<6x8x4x12xf64>
}

// c + d, with the result's axes in another order.
func.func @contraction_add(%a: tensor<2x4x12x64xf16>, %b: tensor<2x3x2x16x64xf16>, %d: tensor<2x4x3x12x2x16xf16>)
    -> tensor<2x4x3x12x2x16xf16> {
  %c = ck.gemm "gabk,gcdek->gacbde" %a, %b : tensor<2x4x12x64xf16>, tensor<2x3x2x16x64xf16> -> tensor<2x4x3x12x2x16xf32>
  %sum = ck.bias %c, %d axes [0, 1, 2, 3, 4, 5] : tensor<2x4x3x12x2x16xf32>, tensor<2x4x3x12x2x16xf16>
  %y = arith.truncf %sum : tensor<2x4x3x12x2x16xf32> to tensor<2x4x3x12x2x16xf16>
  return %y : tensor<2x4x3x12x2x16xf16>
}
