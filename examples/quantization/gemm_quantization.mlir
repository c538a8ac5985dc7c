// Composable Kernel's gemm_quantization: one kernel.
func.func @gemm_requant(%a: tensor<1024x1024xi8>, %b: tensor<1024x1024xi8>, %scale: f32) -> tensor<1024x1024xi8> {
  %acc = ck.gemm "mk,nk->mn" %a, %b : tensor<1024x1024xi8>, tensor<1024x1024xi8> -> tensor<1024x1024xi32>
  %out = ck.requant toward_zero %acc, %scale : tensor<1024x1024xi32>, f32 -> tensor<1024x1024xi8>
  return %out : tensor<1024x1024xi8>
}
