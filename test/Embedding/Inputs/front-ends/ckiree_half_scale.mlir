// A scalar of f16, which IREE's host cannot hold.
func.func @main(%a: tensor<16x16xf16>, %b: tensor<16x16xf16>, %s: tensor<f16>) -> tensor<16x16xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<16x16xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<16x16xf32>) -> tensor<16x16xf32>
  %p = linalg.matmul ins(%a, %b : tensor<16x16xf16>, tensor<16x16xf16>) outs(%z : tensor<16x16xf32>) -> tensor<16x16xf32>
  %narrow = tensor.extract %s[] : tensor<f16>
  %wide = arith.extf %narrow : f16 to f32
  %r = linalg.map ins(%p : tensor<16x16xf32>) outs(%e : tensor<16x16xf32>) (%x: f32, %o: f32) {
    %y = arith.mulf %x, %wide : f32
    linalg.yield %y : f32
  }
  return %r : tensor<16x16xf32>
}
