// A matrix that is cut into tiles.
func.func @main(%a: tensor<16x8xf32>) -> tensor<2x4x8x2xf32> {
  %room = tensor.empty() : tensor<2x4x8x2xf32>
  %tiles = linalg.pack %a inner_dims_pos = [0, 1] inner_tiles = [8, 2] into %room : tensor<16x8xf32> -> tensor<2x4x8x2xf32>
  return %tiles : tensor<2x4x8x2xf32>
}
