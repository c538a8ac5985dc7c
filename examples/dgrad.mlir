// Backward data with sizes and strides given at run time.
func.func @dgrad(%dy: tensor<?x?x?x?xbf16>, %w: tensor<?x3x3x?xbf16>, %h: index, %wd: index, %s: index)
    -> tensor<?x?x?x?xbf16> {
  %dx = ck.conv_bwd_data "nhwk,kyxc->nhwc" %dy, %w strides [%s, %s] pad_begin [1, 1] pad_end [1, 1] sizes [%h, %wd]
      : tensor<?x?x?x?xbf16>, tensor<?x3x3x?xbf16> -> tensor<?x?x?x?xbf16>
  return %dx : tensor<?x?x?x?xbf16>
}
