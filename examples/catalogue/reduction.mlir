// Reductions along whole axes.

// alpha softmax(x) + beta d, which may overwrite d.
func.func @softmax4d(%x: tensor<2x6x9x64xf16>, %d: tensor<2x6x9x64xf16>, %alpha: f32, %beta: f32)
    -> (tensor<2x6x9x64xf16> {ck.alias = 1}) {
  %c = ck.softmax "nchw->nchw" over "hw" %x : tensor<2x6x9x64xf16> -> tensor<2x6x9x64xf32>
  %p = ck.scale %c, %alpha : tensor<2x6x9x64xf32>, f32 -> tensor<2x6x9x64xf32>
  %q = ck.scale %d, %beta : tensor<2x6x9x64xf16>, f32 -> tensor<2x6x9x64xf32>
  %sum = arith.addf %p, %q : tensor<2x6x9x64xf32>
  %y = arith.truncf %sum : tensor<2x6x9x64xf32> to tensor<2x6x9x64xf16>
  return %y : tensor<2x6x9x64xf16>
}

// Few rows, so the workgroups share each.
func.func @mean_nhw(%x: tensor<8x28x28x32xf32>) -> tensor<32xf32> {
  %y = ck.aggregate mean "nhwc->c" %x : tensor<8x28x28x32xf32> -> tensor<32xf32>
  return %y : tensor<32xf32>
}
