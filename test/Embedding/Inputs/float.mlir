// A classifier for any batch, whose pooling and softmax are left to IREE.
func.func @main(%x: tensor<?x8x8x4xf32>, %w: tensor<16x3x3x4xf32>, %bias: tensor<16xf32>, %m: tensor<256x10xf32>) -> tensor<?x10xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %z = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %w, %bias, %z, %z {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<?x8x8x4xf32>, tensor<16x3x3x4xf32>, tensor<16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x8x8x16xf32>
  %1 = tosa.tanh %0 : (tensor<?x8x8x16xf32>) -> tensor<?x8x8x16xf32>
  %2 = tosa.max_pool2d %1 {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<?x8x8x16xf32>) -> tensor<?x4x4x16xf32>
  %3 = tensor.collapse_shape %2 [[0], [1, 2, 3]] : tensor<?x4x4x16xf32> into tensor<?x256xf32>
  %n = tensor.dim %x, %c0 : tensor<?x8x8x4xf32>
  %empty = tensor.empty(%n) : tensor<?x10xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x10xf32>) -> tensor<?x10xf32>
  %4 = linalg.matmul ins(%3, %m : tensor<?x256xf32>, tensor<256x10xf32>) outs(%zeros : tensor<?x10xf32>) -> tensor<?x10xf32>
  %5 = linalg.softmax dimension(1) ins(%4 : tensor<?x10xf32>) outs(%empty : tensor<?x10xf32>) -> tensor<?x10xf32>
  return %5 : tensor<?x10xf32>
}
