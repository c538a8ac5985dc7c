// Reductions along windows.

func.func @avg_pool3d(%x: tensor<2x6x9x9x32xf16>) -> tensor<2x3x5x5x32xf16> {
  %y = ck.pool average "ndhwc->ndhwc" %x window [2, 3, 3] strides [2, 2, 2] pad_begin [0, 1, 1] pad_end [0, 1, 1]
     : tensor<2x6x9x9x32xf16> -> tensor<2x3x5x5x32xf16>
  return %y : tensor<2x3x5x5x32xf16>
}

func.func @avg_pool3d_bwd(%dy: tensor<2x3x5x5x32xf16>) -> tensor<2x6x9x9x32xf16> {
  %dx = ck.pool_bwd average "ndhwc->ndhwc" %dy window [2, 3, 3] strides [2, 2, 2] pad_begin [0, 1, 1] pad_end [0, 1, 1]
      : tensor<2x3x5x5x32xf16> -> tensor<2x6x9x9x32xf16>
  return %dx : tensor<2x6x9x9x32xf16>
}

// The positions count the pixels of one image.
func.func @max_pool2d(%x: tensor<2x15x15x32xf16>) -> (tensor<2x8x8x32xf16>, tensor<2x8x8x32xi32>) {
  %y, %positions = ck.pool max "nhwc->nhwc,nhwc" %x window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
      : tensor<2x15x15x32xf16> -> tensor<2x8x8x32xf16>, tensor<2x8x8x32xi32>
  return %y, %positions : tensor<2x8x8x32xf16>, tensor<2x8x8x32xi32>
}

// Each pixel gathers from the windows that chose it, so nothing is cleared or added atomically.
func.func @max_pool2d_bwd(%dy: tensor<2x8x8x32xf16>, %positions: tensor<2x8x8x32xi32>) -> tensor<2x15x15x32xf16> {
  %dx = ck.pool_bwd max "nhwc,nhwc->nhwc" %dy, %positions window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
      : tensor<2x8x8x32xf16>, tensor<2x8x8x32xi32> -> tensor<2x15x15x32xf16>
  return %dx : tensor<2x15x15x32xf16>
}
