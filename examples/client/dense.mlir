// A dense layer for any number of rows, which own_kernel.cpp calls.
func.func @dense(%a: tensor<?x64xi8>, %b: tensor<48x64xi8>, %scale: f32)
    -> (tensor<?x48xf32> {ck.layout = strided<[?, 1]>}) {
  %sum = ck.gemm "mk,nk->mn" %a, %b : tensor<?x64xi8>, tensor<48x64xi8> -> tensor<?x48xi32>
  %real = ck.scale %sum, %scale : tensor<?x48xi32>, f32 -> tensor<?x48xf32>
  %out = ck.activation relu %real : tensor<?x48xf32>
  return %out : tensor<?x48xf32>
}
