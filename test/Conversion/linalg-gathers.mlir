// RUN: ck-opt %s --convert-linalg-to-ck=complete | FileCheck %s

#rows = affine_map<(t, d) -> (t)>
#all = affine_map<(t, d) -> (t, d)>

// CHECK-LABEL: @embedding
//       CHECK: ck.gather "Ab,a->ab" %arg0
func.func @embedding(%table: tensor<100x8xf32>, %ids: tensor<4xi64>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %0 = linalg.generic {indexing_maps = [#rows, #all], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xi64>) outs(%empty : tensor<4x8xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %zero = arith.constant 0 : i64
    %fits = arith.cmpi sge, %id, %zero : i64
    cf.assert %fits, "the index is negative"
    %1 = tensor.extract %table[%row, %column] : tensor<100x8xf32>
    linalg.yield %1 : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: @upsampled_and_reversed
//       CHECK: ck.gather "AB,a,b->ab" %arg0
func.func @upsampled_and_reversed(%x: tensor<2x8xf32>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(t, d) -> (t floordiv 2, 7 - d)>, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<2x8xf32>) outs(%empty : tensor<4x8xf32>) {
  ^bb0(%e: f32, %out: f32):
    linalg.yield %e : f32
  } -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
