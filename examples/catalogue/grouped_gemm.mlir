// Lists of matrix products of differing sizes, in one launch. The sizes are in device memory.

// Each group has its own m, n and k, within tensors of the greatest.
func.func @grouped_gemm_fastgelu(%a: tensor<4x72x96xf16>, %b: tensor<4x80x96xf16>, %sizes: tensor<4x3xi32>)
    -> tensor<4x72x80xf16> {
  %c = ck.gemm "gmk,gnk->gmn" %a, %b groups("mnk", %sizes : tensor<4x3xi32>)
     : tensor<4x72x96xf16>, tensor<4x80x96xf16> -> tensor<4x72x80xf32>
  %g = ck.activation fast_gelu %c : tensor<4x72x80xf32>
  %y = arith.truncf %g : tensor<4x72x80xf32> to tensor<4x72x80xf16>
  return %y : tensor<4x72x80xf16>
}

// Only m differs, and each group has a bias.
func.func @grouped_gemm_bias(%a: tensor<4x72x96xf16>, %b: tensor<4x96x80xf16>, %sizes: tensor<4xi32>,
                             %d: tensor<4x80xf32>) -> tensor<4x72x80xf32> {
  %c = ck.gemm "gmk,gkn->gmn" %a, %b groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xf16>, tensor<4x96x80xf16> -> tensor<4x72x80xf32>
  %y = ck.bias %c, %d axes [0, 2] : tensor<4x72x80xf32>, tensor<4x80xf32>
  return %y : tensor<4x72x80xf32>
}

// The groups' rows follow each other, as the tokens of a mixture of experts do.
func.func @grouped_gemm_stacked(%a: tensor<?x96xf16>, %b: tensor<4x96x80xf16>, %sizes: tensor<4xi32>)
    -> tensor<?x80xf16> {
  %c = ck.gemm "mk,gkn->mn" %a, %b groups("m", %sizes : tensor<4xi32>)
     : tensor<?x96xf16>, tensor<4x96x80xf16> -> tensor<?x80xf16>
  return %c : tensor<?x80xf16>
}

func.func @grouped_gemm_stacked_i8(%a: tensor<200x96xbf16>, %b: tensor<4x96x80xi8>, %sizes: tensor<4xi32>)
    -> tensor<200x80xbf16> {
  %c = ck.gemm "mk,gkn->mn" %a, %b groups("m", %sizes : tensor<4xi32>)
     : tensor<200x96xbf16>, tensor<4x96x80xi8> -> tensor<200x80xbf16>
  return %c : tensor<200x80xbf16>
}
