// bf16 by i8 weights with a scale per channel. Scaled weights never reach memory.

// c, of b s
func.func @gemm_i8(%a: tensor<72x96xbf16>, %b: tensor<96x80xi8>, %s: tensor<80xbf16>) -> tensor<72x80xbf16> {
  %w = ck.scale %b, %s axes [1] : tensor<96x80xi8>, tensor<80xbf16> -> tensor<96x80xbf16>
  %c = ck.gemm "mk,kn->mn" %a, %w : tensor<72x96xbf16>, tensor<96x80xbf16> -> tensor<72x80xbf16>
  return %c : tensor<72x80xbf16>
}

// c + d
func.func @gemm_i8_bias(%a: tensor<72x96xbf16>, %b: tensor<96x80xi8>, %s: tensor<80xbf16>, %d: tensor<80xbf16>)
    -> tensor<72x80xbf16> {
  %w = ck.scale %b, %s axes [1] : tensor<96x80xi8>, tensor<80xbf16> -> tensor<96x80xbf16>
  %c = ck.gemm "mk,kn->mn" %a, %w : tensor<72x96xbf16>, tensor<96x80xbf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d axes [1] : tensor<72x80xf32>, tensor<80xbf16>
  %y = arith.truncf %e : tensor<72x80xf32> to tensor<72x80xbf16>
  return %y : tensor<72x80xbf16>
}

// gelu(c)
func.func @gemm_i8_fastgelu(%a: tensor<72x96xbf16>, %b: tensor<96x80xi8>, %s: tensor<80xbf16>) -> tensor<72x80xbf16> {
  %w = ck.scale %b, %s axes [1] : tensor<96x80xi8>, tensor<80xbf16> -> tensor<96x80xbf16>
  %c = ck.gemm "mk,kn->mn" %a, %w : tensor<72x96xbf16>, tensor<96x80xbf16> -> tensor<72x80xf32>
  %g = ck.activation fast_gelu %c : tensor<72x80xf32>
  %y = arith.truncf %g : tensor<72x80xf32> to tensor<72x80xbf16>
  return %y : tensor<72x80xbf16>
}

// gelu(c + d)
func.func @gemm_i8_bias_fastgelu(%a: tensor<72x96xbf16>, %b: tensor<96x80xi8>, %s: tensor<80xbf16>, %d: tensor<80xbf16>)
    -> tensor<72x80xbf16> {
  %w = ck.scale %b, %s axes [1] : tensor<96x80xi8>, tensor<80xbf16> -> tensor<96x80xbf16>
  %c = ck.gemm "mk,kn->mn" %a, %w : tensor<72x96xbf16>, tensor<96x80xbf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d axes [1] : tensor<72x80xf32>, tensor<80xbf16>
  %g = ck.activation fast_gelu %e : tensor<72x80xf32>
  %y = arith.truncf %g : tensor<72x80xf32> to tensor<72x80xbf16>
  return %y : tensor<72x80xbf16>
}

// c s, scaled after the sum
func.func @gemm_i8_multiply(%a: tensor<72x96xbf16>, %b: tensor<96x80xi8>, %s: tensor<80xbf16>) -> tensor<72x80xbf16> {
  %c = ck.gemm "mk,kn->mn" %a, %b : tensor<72x96xbf16>, tensor<96x80xi8> -> tensor<72x80xf32>
  %y = ck.scale %c, %s axes [1] : tensor<72x80xf32>, tensor<80xbf16> -> tensor<72x80xbf16>
  return %y : tensor<72x80xbf16>
}

// c, of b s
func.func @grouped_gemm_i8(%a: tensor<4x72x96xbf16>, %b: tensor<4x96x80xi8>, %sizes: tensor<4xi32>,
                           %s: tensor<4x80xbf16>) -> tensor<4x72x80xbf16> {
  %w = ck.scale %b, %s axes [0, 2] : tensor<4x96x80xi8>, tensor<4x80xbf16> -> tensor<4x96x80xbf16>
  %c = ck.gemm "gmk,gkn->gmn" %a, %w groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xbf16>, tensor<4x96x80xbf16> -> tensor<4x72x80xbf16>
  return %c : tensor<4x72x80xbf16>
}

// gelu(c)
func.func @grouped_gemm_i8_fastgelu(%a: tensor<4x72x96xbf16>, %b: tensor<4x96x80xi8>, %sizes: tensor<4xi32>,
                                    %s: tensor<4x80xbf16>) -> tensor<4x72x80xbf16> {
  %w = ck.scale %b, %s axes [0, 2] : tensor<4x96x80xi8>, tensor<4x80xbf16> -> tensor<4x96x80xbf16>
  %c = ck.gemm "gmk,gkn->gmn" %a, %w groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xbf16>, tensor<4x96x80xbf16> -> tensor<4x72x80xf32>
  %g = ck.activation fast_gelu %c : tensor<4x72x80xf32>
  %y = arith.truncf %g : tensor<4x72x80xf32> to tensor<4x72x80xbf16>
  return %y : tensor<4x72x80xbf16>
}

// gelu(c + d)
func.func @grouped_gemm_i8_bias_fastgelu(%a: tensor<4x72x96xbf16>, %b: tensor<4x96x80xi8>, %sizes: tensor<4xi32>,
                                         %s: tensor<4x80xbf16>, %d: tensor<4x80xbf16>) -> tensor<4x72x80xbf16> {
  %w = ck.scale %b, %s axes [0, 2] : tensor<4x96x80xi8>, tensor<4x80xbf16> -> tensor<4x96x80xbf16>
  %c = ck.gemm "gmk,gkn->gmn" %a, %w groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xbf16>, tensor<4x96x80xbf16> -> tensor<4x72x80xf32>
  %e = ck.bias %c, %d axes [0, 2] : tensor<4x72x80xf32>, tensor<4x80xbf16>
  %g = ck.activation fast_gelu %e : tensor<4x72x80xf32>
  %y = arith.truncf %g : tensor<4x72x80xf32> to tensor<4x72x80xbf16>
  return %y : tensor<4x72x80xbf16>
}

// c s, scaled after the sum
func.func @grouped_gemm_i8_multiply(%a: tensor<4x72x96xbf16>, %b: tensor<4x96x80xi8>, %sizes: tensor<4xi32>,
                                    %s: tensor<4x80xbf16>) -> tensor<4x72x80xbf16> {
  %c = ck.gemm "gmk,gkn->gmn" %a, %b groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xbf16>, tensor<4x96x80xi8> -> tensor<4x72x80xf32>
  %y = ck.scale %c, %s axes [0, 2] : tensor<4x72x80xf32>, tensor<4x80xbf16> -> tensor<4x72x80xbf16>
  return %y : tensor<4x72x80xbf16>
}

// gelu(c s + d)
func.func @grouped_gemm_i8_multiply_bias_fastgelu(%a: tensor<4x72x96xbf16>, %b: tensor<4x96x80xi8>,
                                                  %sizes: tensor<4xi32>, %s: tensor<4x80xbf16>, %d: tensor<4x80xbf16>)
    -> tensor<4x72x80xbf16> {
  %c = ck.gemm "gmk,gkn->gmn" %a, %b groups("m", %sizes : tensor<4xi32>)
     : tensor<4x72x96xbf16>, tensor<4x96x80xi8> -> tensor<4x72x80xf32>
  %p = ck.scale %c, %s axes [0, 2] : tensor<4x72x80xf32>, tensor<4x80xbf16> -> tensor<4x72x80xf32>
  %e = ck.bias %p, %d axes [0, 2] : tensor<4x72x80xf32>, tensor<4x80xbf16>
  %g = ck.activation fast_gelu %e : tensor<4x72x80xf32>
  %y = arith.truncf %g : tensor<4x72x80xf32> to tensor<4x72x80xbf16>
  return %y : tensor<4x72x80xbf16>
}
