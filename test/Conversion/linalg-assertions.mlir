// RUN: not ck-opt %s --convert-linalg-to-ck=complete 2>&1 | FileCheck %s

// Only an assertion on a gather's indices is dropped.
// CHECK: error: {{.*}}cf.assert
#all = affine_map<(t) -> (t)>
func.func @tests_an_element(%table: tensor<100xf32>, %ids: tensor<4xi64>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %0 = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel"]}
      ins(%ids : tensor<4xi64>) outs(%empty : tensor<4xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %e = tensor.extract %table[%row] : tensor<100xf32>
    %is_number = arith.cmpf ord, %e, %e : f32
    cf.assert %is_number, "the table has a NaN"
    linalg.yield %e : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
