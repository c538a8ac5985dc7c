!x = tensor<4x8xf16>
func.func @f(%x: !x, %bias: tensor<4xf32>, %scale: f32) -> !x {
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x : !x, !x, !x -> !x
  %1 = ck.attention "qd,kd,kv->qv" %0, %x, %x scale %scale causal : !x, !x, !x -> !x
  %2 = ck.attention "qd,kd,kv->qv" %1, %x, %x bias("k", %bias : tensor<4xf32>) : !x, !x, !x -> !x
  return %2 : !x
}
