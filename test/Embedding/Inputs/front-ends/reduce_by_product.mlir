// The start times each row's product.
func.func @main(%x: tensor<4x9xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.reduce ins(%x : tensor<4x9xf32>) outs(%start : tensor<4xf32>) dimensions = [1] (%value: f32, %sofar: f32) {
    %next = arith.mulf %sofar, %value : f32
    linalg.yield %next : f32
  }
  return %r : tensor<4xf32>
}
