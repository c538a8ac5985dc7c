// An epilogue of the user's own: (a b + bias) * gate.
func.func @gated(%a: tensor<512x256xf16>, %b: tensor<256x128xf16>,
                 %bias: tensor<128xf32>, %gate: tensor<512x128xf32>) -> tensor<512x128xf16> {
  %acc = ck.gemm "mk,kn->mn" %a, %b : tensor<512x256xf16>, tensor<256x128xf16> -> tensor<512x128xf32>
  %out = ck.map "mn,n,mn->mn" %acc, %bias, %gate
       : tensor<512x128xf32>, tensor<128xf32>, tensor<512x128xf32> -> tensor<512x128xf16> {
  ^bb0(%c: f32, %d: f32, %g: f32):
    %0 = arith.addf %c, %d : f32
    %1 = arith.mulf %0, %g : f32
    %2 = arith.truncf %1 : f32 to f16
    ck.yield %2 : f16
  }
  return %out : tensor<512x128xf16>
}
