// Gate and up weights in one tensor, as servers store them.
func.func @swiglu(%x: tensor<256x256xf16>, %w: tensor<1024x256xf16>) -> tensor<256x512xf32> {
  %ab = ck.gemm "mk,nk->mn" %x, %w : tensor<256x256xf16>, tensor<1024x256xf16> -> tensor<256x1024xf32>
  %a = tensor.extract_slice %ab[0,0][256,512][1,1] : tensor<256x1024xf32> to tensor<256x512xf32>
  %b = tensor.extract_slice %ab[0,512][256,512][1,1] : tensor<256x1024xf32> to tensor<256x512xf32>
  %s = ck.activation silu %a : tensor<256x512xf32>
  %p = arith.mulf %s, %b : tensor<256x512xf32>
  return %p : tensor<256x512xf32>
}
