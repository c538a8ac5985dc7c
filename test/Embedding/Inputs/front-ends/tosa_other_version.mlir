// A product in an earlier LLVM's TOSA.
func.func @main(%a: tensor<1x8x16xf32>, %b: tensor<1x16x8xf32>) -> tensor<1x8x8xf32> {
  %r = "tosa.matmul"(%a, %b) : (tensor<1x8x16xf32>, tensor<1x16x8xf32>) -> tensor<1x8x8xf32>
  return %r : tensor<1x8x8xf32>
}
