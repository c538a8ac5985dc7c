// Grouped convolutions and their gradients.

func.func @conv1d(%x: tensor<2x3x28x16xf16>, %w: tensor<2x24x3x16xf16>) -> tensor<2x3x28x24xf16> {
  %y = ck.conv "gnwc,gkxc->gnwk" %x, %w pad_begin [1] pad_end [1]
     : tensor<2x3x28x16xf16>, tensor<2x24x3x16xf16> -> tensor<2x3x28x24xf16>
  return %y : tensor<2x3x28x24xf16>
}

func.func @conv2d(%x: tensor<2x13x13x2x16xf16>, %w: tensor<2x24x3x3x16xf16>) -> tensor<2x7x7x2x24xf16> {
  %y = ck.conv "nhwgc,gkyxc->nhwgk" %x, %w strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
     : tensor<2x13x13x2x16xf16>, tensor<2x24x3x3x16xf16> -> tensor<2x7x7x2x24xf16>
  return %y : tensor<2x7x7x2x24xf16>
}

func.func @conv3d(%x: tensor<2x3x5x5x2x16xf32>, %w: tensor<2x24x3x3x3x16xf32>) -> tensor<2x3x5x5x2x24xf32> {
  %y = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf32>, tensor<2x24x3x3x3x16xf32> -> tensor<2x3x5x5x2x24xf32>
  return %y : tensor<2x3x5x5x2x24xf32>
}

// The result saturates.
func.func @conv3d_fp8(%x: tensor<2x3x5x5x2x16xf8E4M3FNUZ>, %w: tensor<2x24x3x3x3x16xf8E5M2FNUZ>)
    -> tensor<2x3x5x5x2x24xf8E4M3FNUZ> {
  %y = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
     : tensor<2x3x5x5x2x16xf8E4M3FNUZ>, tensor<2x24x3x3x3x16xf8E5M2FNUZ> -> tensor<2x3x5x5x2x24xf8E4M3FNUZ>
  return %y : tensor<2x3x5x5x2x24xf8E4M3FNUZ>
}

func.func @conv3d_compute_fp8(%x: tensor<2x3x5x5x2x16xf16>, %w: tensor<2x24x3x3x3x16xf16>) -> tensor<2x3x5x5x2x24xf16> {
  %y = ck.conv "ndhwgc,gkzyxc->ndhwgk" %x, %w pad_begin [1, 1, 1] pad_end [1, 1, 1] compute(f8E4M3FNUZ)
     : tensor<2x3x5x5x2x16xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x24xf16>
  return %y : tensor<2x3x5x5x2x24xf16>
}

func.func @conv2d_bwd_data(%dy: tensor<2x2x7x7x24xf16>, %w: tensor<2x24x3x3x16xf16>) -> tensor<2x2x13x13x16xf16> {
  %dx = ck.conv_bwd_data "gnhwk,gkyxc->gnhwc" %dy, %w strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
      : tensor<2x2x7x7x24xf16>, tensor<2x24x3x3x16xf16> -> tensor<2x2x13x13x16xf16>
  return %dx : tensor<2x2x13x13x16xf16>
}

func.func @conv3d_bwd_data(%dy: tensor<2x3x5x5x2x24xf16>, %w: tensor<2x24x3x3x3x16xf16>) -> tensor<2x3x5x5x2x16xf16> {
  %dx = ck.conv_bwd_data "ndhwgk,gkzyxc->ndhwgc" %dy, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
      : tensor<2x3x5x5x2x24xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x16xf16>
  return %dx : tensor<2x3x5x5x2x16xf16>
}

func.func @conv3d_bwd_data_ungrouped(%dy: tensor<2x3x5x5x24xf32>, %w: tensor<24x3x3x3x16xf32>)
    -> tensor<2x3x5x5x16xf32> {
  %dx = ck.conv_bwd_data "ndhwk,kzyxc->ndhwc" %dy, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
      : tensor<2x3x5x5x24xf32>, tensor<24x3x3x3x16xf32> -> tensor<2x3x5x5x16xf32>
  return %dx : tensor<2x3x5x5x16xf32>
}

func.func @conv3d_bwd_data_compute_fp8(%dy: tensor<2x3x5x5x2x24xf16>, %w: tensor<2x24x3x3x3x16xf16>)
    -> tensor<2x3x5x5x2x16xf16> {
  %dx = ck.conv_bwd_data "ndhwgk,gkzyxc->ndhwgc" %dy, %w pad_begin [1, 1, 1] pad_end [1, 1, 1]
        compute(f8E5M2FNUZ, f8E4M3FNUZ)
      : tensor<2x3x5x5x2x24xf16>, tensor<2x24x3x3x3x16xf16> -> tensor<2x3x5x5x2x16xf16>
  return %dx : tensor<2x3x5x5x2x16xf16>
}

func.func @conv1d_bwd_weight(%dy: tensor<2x3x28x24xf16>, %x: tensor<2x3x28x16xf16>) -> tensor<2x24x3x16xf16> {
  %dw = ck.conv_bwd_weight "gnwk,gnwc->gkxc" %dy, %x pad_begin [1] pad_end [1]
      : tensor<2x3x28x24xf16>, tensor<2x3x28x16xf16> -> tensor<2x24x3x16xf16>
  return %dw : tensor<2x24x3x16xf16>
}

func.func @conv2d_bwd_weight(%dy: tensor<2x2x7x7x24xf16>, %x: tensor<2x2x13x13x16xf16>) -> tensor<2x24x3x3x16xf16> {
  %dw = ck.conv_bwd_weight "gnhwk,gnhwc->gkyxc" %dy, %x strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
      : tensor<2x2x7x7x24xf16>, tensor<2x2x13x13x16xf16> -> tensor<2x24x3x3x16xf16>
  return %dw : tensor<2x24x3x3x16xf16>
}

func.func @conv3d_bwd_weight(%dy: tensor<2x3x5x5x2x24xf16>, %x: tensor<2x3x5x5x2x16xf16>) -> tensor<2x24x3x3x3x16xf16> {
  %dw = ck.conv_bwd_weight "ndhwgk,ndhwgc->gkzyxc" %dy, %x pad_begin [1, 1, 1] pad_end [1, 1, 1]
      : tensor<2x3x5x5x2x24xf16>, tensor<2x3x5x5x2x16xf16> -> tensor<2x24x3x3x3x16xf16>
  return %dw : tensor<2x24x3x3x3x16xf16>
}

func.func @conv3d_bwd_weight_compute_fp8(%dy: tensor<2x3x5x5x2x24xf16>, %x: tensor<2x3x5x5x2x16xf16>)
    -> tensor<2x24x3x3x3x16xf16> {
  %dw = ck.conv_bwd_weight "ndhwgk,ndhwgc->gkzyxc" %dy, %x pad_begin [1, 1, 1] pad_end [1, 1, 1]
        compute(f8E5M2FNUZ, f8E4M3FNUZ)
      : tensor<2x3x5x5x2x24xf16>, tensor<2x3x5x5x2x16xf16> -> tensor<2x24x3x3x3x16xf16>
  return %dw : tensor<2x24x3x3x3x16xf16>
}
