// RUN: ck-opt %s --convert-linalg-to-ck="reductions remarks" --verify-diagnostics | FileCheck %s

!t = tensor<4x6xf32>
!row = tensor<4xf32>

// CHECK-LABEL: @softmax
//  CHECK-NEXT: ck.softmax "ab->ab" over "b" %arg0
//  CHECK-NEXT: ck.map
func.func @softmax(%x: !t) -> !t {
  %0 = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
  %empty = tensor.empty() : !t
  %1 = linalg.log ins(%0 : !t) outs(%empty : !t) -> !t
  return %1 : !t
}

// Skipping a padding of zeros would change a maximum.
// CHECK-LABEL: @padding
//       CHECK: %[[PADDED:.*]] = tensor.pad
//       CHECK: ck.reduce "aBc,abc->abc" over "d" %[[PADDED]], %arg2 windows "Bbd" window [3]
//       CHECK: ck.reduce "aBc,abc->abc" over "d" %arg0, %arg2 {{.*}} pad_begin [1] pad_end [1]
func.func @padding(%x: tensor<1x8x4xf32>, %window: tensor<3xf32>, %first: tensor<1x8x4xf32>)
    -> (tensor<1x8x4xf32>, tensor<1x8x4xf32>) {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%n: index, %w: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<1x8x4xf32> to tensor<1x10x4xf32>
  %0 = linalg.pooling_nwc_max ins(%padded, %window : tensor<1x10x4xf32>, tensor<3xf32>)
       outs(%first : tensor<1x8x4xf32>) -> tensor<1x8x4xf32>
  %1 = linalg.pooling_nwc_sum ins(%padded, %window : tensor<1x10x4xf32>, tensor<3xf32>)
       outs(%first : tensor<1x8x4xf32>) -> tensor<1x8x4xf32>
  return %0, %1 : tensor<1x8x4xf32>, tensor<1x8x4xf32>
}

// CHECK-LABEL: @four_bits
//       CHECK: %[[WIDE:.*]] = ck.map "bc->bc" %arg1 : tensor<4x6xi4> -> tensor<4x6xf32>
//       CHECK: ck.gemm "ac,bc->ab" %{{.*}}, %[[WIDE]]
func.func @four_bits(%a: !t, %q: tensor<4x6xi4>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                        affine_map<(m, n, k) -> (m, n)>]
       ins(%a, %q : !t, tensor<4x6xi4>) outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

func.func @left_alone(%x: !t, %first: !row) -> (!row, !row) {
  // expected-remark @+1 {{result 0 is not a sum, a product, a maximum, a minimum or the position of one}}
  %0 = linalg.reduce { arith.divf } ins(%x : !t) outs(%first : !row) dimensions = [1]
  // expected-remark @+1 {{result 0 is not a sum}}
  %1 = linalg.reduce ins(%x : !t) outs(%first : !row) dimensions = [1] (%e: f32, %sum: f32) {
    %term = arith.mulf %e, %sum : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  }
  return %0, %1 : !row, !row
}

!q = tensor<2x8x16xf16>
!s = tensor<2x8x8xf16>

// CHECK-LABEL: @attention
//   CHECK-NOT: ck.gemm
//       CHECK: %[[SCALE:.*]] = arith.constant 2.500000e-01 : f32
//       CHECK: ck.attention "bmd,bdk,bkn->bmn" %arg0, %arg1, %arg2 scale %[[SCALE]] bias("bmk", %arg3 :
//   CHECK-NOT: ck.gemm
func.func @attention(%q: !q, %k: tensor<2x16x8xf16>, %v: !q, %bias: !s) -> !q {
  %zeros = arith.constant dense<0.0> : !s
  %fours = arith.constant dense<4.0> : !s
  %first = arith.constant dense<0.0> : !q
  %0 = linalg.batch_matmul ins(%q, %k : !q, tensor<2x16x8xf16>) outs(%zeros : !s) -> !s
  %1 = linalg.div ins(%0, %fours : !s, !s) outs(%zeros : !s) -> !s
  %2 = linalg.add ins(%bias, %1 : !s, !s) outs(%zeros : !s) -> !s
  %3 = linalg.softmax dimension(2) ins(%2 : !s) outs(%zeros : !s) -> !s
  %4 = linalg.batch_matmul ins(%3, %v : !s, !q) outs(%first : !q) -> !q
  return %4 : !q
}
