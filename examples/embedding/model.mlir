// relu(a b^T + bias), as a front end writes it.
#bias = affine_map<(m, n) -> (n)>
#each = affine_map<(m, n) -> (m, n)>

func.func @linear(%a: tensor<96x64xf16>, %b: tensor<48x64xf16>, %bias: tensor<48xf32>) -> tensor<96x48xf32> {
  %zero = arith.constant 0.0 : f32
  %weights = tensor.empty() : tensor<64x48xf16>
  %bt = linalg.transpose ins(%b : tensor<48x64xf16>) outs(%weights : tensor<64x48xf16>) permutation = [1, 0]
  %empty = tensor.empty() : tensor<96x48xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<96x48xf32>) -> tensor<96x48xf32>
  %sums = linalg.matmul ins(%a, %bt : tensor<96x64xf16>, tensor<64x48xf16>)
                        outs(%zeros : tensor<96x48xf32>) -> tensor<96x48xf32>
  %out = linalg.generic {indexing_maps = [#each, #bias, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums, %bias : tensor<96x48xf32>, tensor<48xf32>) outs(%empty : tensor<96x48xf32>) {
  ^bb0(%sum: f32, %offset: f32, %unused: f32):
    %0 = arith.addf %sum, %offset : f32
    %1 = arith.maximumf %0, %zero : f32
    linalg.yield %1 : f32
  } -> tensor<96x48xf32>
  return %out : tensor<96x48xf32>
}
