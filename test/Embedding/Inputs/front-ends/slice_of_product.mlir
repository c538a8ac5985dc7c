// A slice of a product.
func.func @main(%a: tensor<8x16xf32>, %b: tensor<16x8xf32>, %c: tensor<8x8xf32>) -> tensor<8x7xf32> {
  %p = linalg.matmul ins(%a, %b : tensor<8x16xf32>, tensor<16x8xf32>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = tensor.extract_slice %p[0, 0] [8, 7] [1, 1] : tensor<8x8xf32> to tensor<8x7xf32>
  return %r : tensor<8x7xf32>
}
