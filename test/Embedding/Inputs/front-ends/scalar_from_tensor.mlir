// A zero point in a tensor of rank 0.
func.func @main(%a: tensor<8x16xi8>, %b: tensor<16x8xi8>, %point: tensor<i8>, %c: tensor<8x8xi32>) -> tensor<8x8xi32> {
  %narrow = tensor.extract %point[] : tensor<i8>
  %z = arith.extsi %narrow : i8 to i32
  %r = linalg.quantized_matmul ins(%a, %b, %z, %z : tensor<8x16xi8>, tensor<16x8xi8>, i32, i32) outs(%c : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}
