// Composable Kernel's conv2d_fwd_perlayer_quantization: one kernel.
func.func @conv_requant(%x: tensor<4x71x71x4x64xi8>, %w: tensor<4x32x3x3x64xi8>,
                        %scale: f32) -> tensor<4x36x36x4x32xi8> {
  %acc = ck.conv "nhwgc,gkyxc->nhwgk" %x, %w strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
       : tensor<4x71x71x4x64xi8>, tensor<4x32x3x3x64xi8> -> tensor<4x36x36x4x32xi32>
  %out = ck.requant toward_zero %acc, %scale
       : tensor<4x36x36x4x32xi32>, f32 -> tensor<4x36x36x4x32xi8>
  return %out : tensor<4x36x36x4x32xi8>
}
