// IREE's own op for attention.
func.func @main(%a0: tensor<2x16x32xf16>, %a1: tensor<2x16x32xf16>, %a2: tensor<2x16x32xf16>) -> tensor<2x16x32xf16> {
%s = arith.constant 0.25 : f16
%e = tensor.empty() : tensor<2x16x32xf16>
%r = "iree_linalg_ext.attention"(%a0, %a1, %a2, %s, %e) <{indexing_maps = [affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d2)>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d4)>, affine_map<(d0, d1, d2, d3, d4) -> ()>, affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d4)>]}> ({
^bb0(%x: f32):
"iree_linalg_ext.yield"(%x) : (f32) -> ()
}) : (tensor<2x16x32xf16>, tensor<2x16x32xf16>, tensor<2x16x32xf16>, f16, tensor<2x16x32xf16>) -> tensor<2x16x32xf16>
func.return %r : tensor<2x16x32xf16>
}
