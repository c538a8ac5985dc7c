// Copies that rearrange a tensor.

// A matrix per group, with a row per window.
func.func @image_to_column(%x: tensor<2x15x15x2x16xf16>) -> tensor<2x128x144xf16> {
  %windows = ck.im2col "nhwgc->gnhwyxc" %x window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
      : tensor<2x15x15x2x16xf16> -> tensor<2x2x8x8x3x3x16xf16>
  %y = tensor.collapse_shape %windows [[0], [1, 2, 3], [4, 5, 6]]
     : tensor<2x2x8x8x3x3x16xf16> into tensor<2x128x144xf16>
  return %y : tensor<2x128x144xf16>
}

// Where windows overlap, their values are added.
func.func @column_to_image(%columns: tensor<2x128x144xf16>) -> tensor<2x15x15x2x16xf16> {
  %windows = tensor.expand_shape %columns [[0], [1, 2, 3], [4, 5, 6]] output_shape [2, 2, 8, 8, 3, 3, 16]
      : tensor<2x128x144xf16> into tensor<2x2x8x8x3x3x16xf16>
  %x = ck.col2im "gnhwyxc->nhwgc" %windows window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
     : tensor<2x2x8x8x3x3x16xf16> -> tensor<2x15x15x2x16xf16>
  return %x : tensor<2x15x15x2x16xf16>
}

// NCDHW to NCHWD
func.func @transpose3d(%x: tensor<2x3x32x8x16xf16>) -> tensor<2x3x8x16x32xf16> {
  %y = ck.map "ncdhw->nchwd" %x : tensor<2x3x32x8x16xf16> -> tensor<2x3x8x16x32xf16> {
  ^bb0(%e: f16):
    ck.yield %e : f16
  }
  return %y : tensor<2x3x8x16x32xf16>
}

// A matrix as 4 by 8 tiles, each contiguous: a nested layout is a tensor with more axes.
func.func @nested_layout(%x: tensor<32x64xi32>) -> tensor<8x8x4x8xi32> {
  %tiles = tensor.expand_shape %x [[0, 1], [2, 3]] output_shape [8, 4, 8, 8]
      : tensor<32x64xi32> into tensor<8x4x8x8xi32>
  %empty = tensor.empty() : tensor<8x8x4x8xi32>
  %y = linalg.transpose ins(%tiles : tensor<8x4x8x8xi32>) outs(%empty : tensor<8x8x4x8xi32>) permutation = [0, 2, 1, 3]
  return %y : tensor<8x8x4x8xi32>
}
