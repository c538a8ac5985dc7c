// A product of quant's types.
!q = !quant.uniform<i8:f32, 0.02>
func.func @main(%a: tensor<1x8x16x!q>, %b: tensor<1x16x8x!q>) -> tensor<1x8x8xi32> {
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r = tosa.matmul %a, %b, %z, %z : (tensor<1x8x16x!q>, tensor<1x16x8x!q>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x8x8xi32>
  return %r : tensor<1x8x8xi32>
}
