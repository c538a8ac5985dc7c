// The zeros take part in the maximum.
func.func @main(%x: tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %border = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 0, 0] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %border : f32
  } : tensor<1x2x6x6xf32> to tensor<1x2x7x7xf32>
  %empty = tensor.empty() : tensor<1x2x6x6xf32>
  %start = linalg.fill ins(%lowest : f32) outs(%empty : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %y = linalg.pooling_nchw_max ins(%padded, %window : tensor<1x2x7x7xf32>, tensor<2x2xf32>) outs(%start : tensor<1x2x6x6xf32>) -> tensor<1x2x6x6xf32>
  return %y : tensor<1x2x6x6xf32>
}
