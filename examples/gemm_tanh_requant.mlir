// The tanh variant with per-layer scales, on a GEMM of any size.
func.func @gemm_tanh_requant(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %t: f32, %z: f32) -> tensor<?x?xi8> {
  %acc = ck.gemm "mk,nk->mn" %a, %b : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xi32>
  %real = ck.scale %acc, %t : tensor<?x?xi32>, f32 -> tensor<?x?xf32>
  %act = ck.activation tanh %real : tensor<?x?xf32>
  %out = ck.requant nearest_even %act, %z : tensor<?x?xf32>, f32 -> tensor<?x?xi8>
  return %out : tensor<?x?xi8>
}
