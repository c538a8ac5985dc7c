// The program that gemm.c runs.
func.func @gemm(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %alpha: f32) -> tensor<?x?xf32> {
  %acc = ck.gemm "mk,kn->mn" %a, %b : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %out = ck.scale %acc, %alpha : tensor<?x?xf32>, f32 -> tensor<?x?xf32>
  return %out : tensor<?x?xf32>
}
