// A projection that is split into heads.
func.func @f(%x: tensor<4096x1024xf16>, %w: tensor<1024x1024xf16>) -> tensor<4x16x1024x64xf16> {
  %c = ck.gemm "mk,nk->mn" %x, %w : tensor<4096x1024xf16>, tensor<1024x1024xf16> -> tensor<4096x1024xf16>
  %r = tensor.expand_shape %c [[0,1],[2,3]] output_shape [4,1024,16,64] : tensor<4096x1024xf16> into tensor<4x1024x16x64xf16>
  %e = tensor.empty() : tensor<4x16x1024x64xf16>
  %t = linalg.transpose ins(%r : tensor<4x1024x16x64xf16>) outs(%e : tensor<4x16x1024x64xf16>) permutation = [0,2,1,3]
  return %t : tensor<4x16x1024x64xf16>
}
