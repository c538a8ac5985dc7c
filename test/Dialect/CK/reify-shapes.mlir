// RUN: ck-opt %s --resolve-ranked-shaped-type-result-dims --canonicalize | FileCheck %s
// RUN: mlir-opt --load-dialect-plugin=%plugin %s --resolve-ranked-shaped-type-result-dims --canonicalize \
// RUN:   | FileCheck %s

!t = tensor<?x?xf32>

// CHECK-LABEL: @chain
//   CHECK-DAG: %[[ZERO:.*]] = arith.constant 0 : index
//   CHECK-NOT: ck.
//       CHECK: %[[N:.*]] = tensor.dim %arg1, %[[ZERO]]
//  CHECK-NEXT: return %[[N]]
func.func @chain(%a: !t, %b: !t) -> index {
  %one = arith.constant 1 : index
  %0 = ck.gemm "mk,nk->mn" %a, %b : !t, !t -> !t
  %1 = ck.activation gelu %0 : !t
  %2 = ck.softmax "mn->mn" over "n" %1 : !t -> !t
  %3 = tensor.dim %2, %one : !t
  return %3 : index
}

// CHECK-LABEL: @attention
//   CHECK-DAG: %[[ONE:.*]] = arith.constant 1 : index
//   CHECK-NOT: ck.
//       CHECK: %[[V:.*]] = tensor.dim %arg2, %[[ONE]]
//  CHECK-NEXT: return %[[V]]
func.func @attention(%q: !t, %k: !t, %v: !t) -> index {
  %one = arith.constant 1 : index
  %0 = ck.attention "qd,kd,kv->qv" %q, %k, %v : !t, !t, !t -> !t
  %1 = tensor.dim %0, %one : !t
  return %1 : index
}

// (20 + 1 + 2 - 5) / 3 + 1
// CHECK-LABEL: @convolution
//  CHECK-NEXT: %[[WIDTH:.*]] = arith.constant 7 : index
//  CHECK-NEXT: return %[[WIDTH]]
func.func @convolution(%x: tensor<?x20x8xf32>, %w: tensor<4x3x8xf32>) -> index {
  %one = arith.constant 1 : index
  %0 = ck.conv "nwc,kxc->nwk" %x, %w strides [3] dilations [2] pad_begin [1] pad_end [2]
     : tensor<?x20x8xf32>, tensor<4x3x8xf32> -> tensor<?x?x4xf32>
  %1 = tensor.dim %0, %one : tensor<?x?x4xf32>
  return %1 : index
}
