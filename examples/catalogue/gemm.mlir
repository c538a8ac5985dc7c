// Matrix products with an epilogue. Each is one kernel, unless its sum is split.

// Any sizes.
func.func @gemm(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  return %c : tensor<?x?xf16>
}

// The tiling, fixed by hand.
func.func @gemm_scheduled(%a: tensor<256x128xf16>, %b: tensor<128x128xf16>) -> tensor<256x128xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<tile = [128, 64, 32], waves = [2, 2], buffers = 2>}
     : tensor<256x128xf16>, tensor<128x128xf16> -> tensor<256x128xf16>
  return %c : tensor<256x128xf16>
}

// Four workgroups share each sum.
func.func @gemm_split_k(%a: tensor<48x1024xf8E4M3FNUZ>, %b: tensor<40x1024xf16>) -> tensor<48x40xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<split_k = 4>}
     : tensor<48x1024xf8E4M3FNUZ>, tensor<40x1024xf16> -> tensor<48x40xf16>
  return %c : tensor<48x40xf16>
}

// gelu(c)
func.func @gemm_fastgelu(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>) -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %g = ck.activation fast_gelu %c : tensor<72x80xf32>
  %y = arith.truncf %g : tensor<72x80xf32> to tensor<72x80xf16>
  return %y : tensor<72x80xf16>
}

// gelu(c + d0[n])
func.func @gemm_add_fastgelu(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>, %d0: tensor<80xf16>) -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d0 axes [1] : tensor<72x80xf32>, tensor<80xf16>
  %g = ck.activation fast_gelu %e : tensor<72x80xf32>
  %y = arith.truncf %g : tensor<72x80xf32> to tensor<72x80xf16>
  return %y : tensor<72x80xf16>
}

// gelu(c + d0[n] + d1[m, n])
func.func @gemm_add_add_fastgelu(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>, %d0: tensor<80xf16>,
                                 %d1: tensor<72x80xf16>) -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d0 axes [1] : tensor<72x80xf32>, tensor<80xf16>
  %f = ck.bias %e, %d1 axes [0, 1] : tensor<72x80xf32>, tensor<72x80xf16>
  %g = ck.activation fast_gelu %f : tensor<72x80xf32>
  %y = arith.truncf %g : tensor<72x80xf32> to tensor<72x80xf16>
  return %y : tensor<72x80xf16>
}

// (c + d0[n]) * d1[m, n]
func.func @gemm_add_multiply(%a: tensor<72x96xf16>, %b: tensor<80x96xf16>, %d0: tensor<80xf16>, %d1: tensor<72x80xf16>)
    -> tensor<72x80xf16> {
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<72x96xf16>, tensor<80x96xf16> -> tensor<72x80xf32>
  %e = ck.bias %c, %d0 axes [1] : tensor<72x80xf32>, tensor<80xf16>
  %y = ck.scale %e, %d1 axes [0, 1] : tensor<72x80xf32>, tensor<72x80xf16> -> tensor<72x80xf16>
  return %y : tensor<72x80xf16>
}
