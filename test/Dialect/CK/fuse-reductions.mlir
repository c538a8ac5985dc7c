// RUN: ck-opt %s --ck-fuse-epilogues | ck-opt | FileCheck %s --implicit-check-not=ck.map --implicit-check-not=ck.reduce

!t = tensor<4x8xf32>
!row = tensor<4xf32>

// CHECK-LABEL: @both_sides
//       CHECK: ck.reduce "mn,mn->mn,mn" over "n" %arg0, %arg1
//       CHECK:   arith.addf
//       CHECK:   ck.fold moments
//       CHECK:   math.tanh
func.func @both_sides(%a: !t, %b: !t) -> (!t, !t) {
  %sum = arith.addf %a, %b : !t
  %normal = ck.norm "mn->mn" over "n" %sum : !t -> !t
  %y = ck.activation tanh %normal : !t
  return %y, %sum : !t, !t
}

// CHECK-LABEL: @same_tensor
//       CHECK: ck.reduce "mn->m,m" over "n" %arg0
//       CHECK:   ck.index "n"
//       CHECK: ck.reduce "mn->n" over "m" %arg0
func.func @same_tensor(%x: !t) -> (!row, tensor<4xi32>, tensor<8xf32>) {
  %0 = ck.aggregate sum "mn->m" %x : !t -> !row
  %1 = ck.aggregate argmax "ab->a" %x : !t -> tensor<4xi32>
  %2 = ck.aggregate sum "mn->n" %x : !t -> tensor<8xf32>
  return %0, %1, %2 : !row, tensor<4xi32>, tensor<8xf32>
}

// The map reads the statistic of another row.
// CHECK-LABEL: @crossed
//       CHECK: ck.reduce
//       CHECK: ck.map
func.func @crossed(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = ck.aggregate max "mn->m" %x : tensor<4x4xf32> -> !row
  %1 = ck.bias %x, %0 axes [1] : tensor<4x4xf32>, !row
  return %1 : tensor<4x4xf32>
}

// Fused, the second would show exp(0) in its padding.
// CHECK-LABEL: @padding
//       CHECK: ck.reduce "nW->nw" over "x" %arg0
//       CHECK: %[[POWERS:.*]] = ck.map
//       CHECK: ck.reduce "nW->nwx" %[[POWERS]]
func.func @padding(%a: !t, %b: !t) -> (!t, tensor<4x8x2xf32>) {
  %0 = math.exp %a : !t
  %1 = ck.pool max "nw->nw" %0 window [2] pad_end [1] : !t -> !t
  %2 = math.exp %b : !t
  %3 = ck.im2col "nw->nwx" %2 window [2] pad_end [1] : !t -> tensor<4x8x2xf32>
  return %1, %3 : !t, tensor<4x8x2xf32>
}

// CHECK-LABEL: @after_a_product
//       CHECK: %[[C:.*]] = ck.gemm {{.*}} -> tensor<4x4xf16> epilogue
//       CHECK: ck.reduce "mn->mn" over "n" %[[C]]
func.func @after_a_product(%a: !t) -> tensor<4x4xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %a : !t, !t -> tensor<4x4xf32>
  %1 = arith.truncf %0 : tensor<4x4xf32> to tensor<4x4xf16>
  %2 = ck.softmax "mn->mn" over "n" %1 : tensor<4x4xf16> -> tensor<4x4xf16>
  return %2 : tensor<4x4xf16>
}

// CHECK-LABEL: @blocks
//       CHECK: %[[A:.*]] = ck.map "abc,ab->abc" {{.*}} -> tensor<?x2x4xf32>
//       CHECK: %[[B:.*]] = ck.map "abcd,ac->abcd" {{.*}} -> tensor<2x2x2x4xf32>
//       CHECK: %[[C:.*]] = ck.gemm "mkB,nAkB->mnA" %[[A]], %[[B]] {{.*}} epilogue
//       CHECK: tensor.collapse_shape %[[C]]
func.func @blocks(%p: tensor<?x8xf8E4M3FN>, %s: tensor<?x2xf32>, %q: tensor<4x8xi4>, %t: tensor<2x2xf32>)
    -> tensor<?x4xf32> {
  %a = ck.dequant %p, %s block [1, 4] : tensor<?x8xf8E4M3FN>, tensor<?x2xf32> -> tensor<?x8xf32>
  %b = ck.dequant %q, %t block [2, 4] : tensor<4x8xi4>, tensor<2x2xf32> -> !t
  %c = ck.gemm "mk,nk->mn" %a, %b : tensor<?x8xf32>, !t -> tensor<?x4xf32>
  %y = ck.activation relu %c : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: @attention
//  CHECK-NEXT: ck.attention "qd,dk,kv->vq" %arg0, %arg1, %arg0
//  CHECK-NEXT: return
func.func @attention(%x: !t, %k: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %0 = linalg.transpose ins(%k : tensor<8x4xf32>) outs(%x : !t) permutation = [1, 0]
  %1 = ck.attention "qd,kd,kv->qv" %x, %0, %x : !t, !t, !t -> !t
  %2 = linalg.transpose ins(%1 : !t) outs(%k : tensor<8x4xf32>) permutation = [1, 0]
  return %2 : tensor<8x4xf32>
}
