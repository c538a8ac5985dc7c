// Composable Kernel's conv2d_fwd_bias_relu_perlayer_quantization: one kernel.
func.func @conv_bias_relu_requant(%x: tensor<4x71x71x4x64xi8>, %w: tensor<4x32x3x3x64xi8>,
                                  %bias: tensor<4x32xi32>, %scale: f32) -> tensor<4x36x36x4x32xi8> {
  %acc = ck.conv "nhwgc,gkyxc->nhwgk" %x, %w strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
       : tensor<4x71x71x4x64xi8>, tensor<4x32x3x3x64xi8> -> tensor<4x36x36x4x32xi32>
  %sum = ck.bias %acc, %bias axes [3, 4] : tensor<4x36x36x4x32xi32>, tensor<4x32xi32>
  %act = ck.activation relu %sum : tensor<4x36x36x4x32xi32>
  %out = ck.requant toward_zero %act, %scale
       : tensor<4x36x36x4x32xi32>, f32 -> tensor<4x36x36x4x32xi8>
  return %out : tensor<4x36x36x4x32xi8>
}
