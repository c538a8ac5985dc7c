// RUN: ck-opt --ck-fuse-epilogues --split-input-file %s | FileCheck %s

// CHECK-LABEL: func @collapse
// CHECK: %[[BIAS:.*]] = tensor.expand_shape %{{.*}} output_shape [2, 3]
// CHECK: %[[FUSED:.*]] = ck.gemm "mk,gnk->mgn" {{.*}} epilogue "mgn,gn->mgn" %[[BIAS]]
// CHECK: %[[FLAT:.*]] = tensor.collapse_shape %[[FUSED]]
// CHECK-NEXT: return %[[FLAT]]
func.func @collapse(%a: tensor<?x8xf32>, %b: tensor<2x3x8xf32>, %bias: tensor<6xf32>) -> tensor<?x6xf32> {
  %0 = ck.gemm "mk,gnk->mgn" %a, %b : tensor<?x8xf32>, tensor<2x3x8xf32> -> tensor<?x2x3xf32>
  %1 = tensor.collapse_shape %0 [[0], [1, 2]] : tensor<?x2x3xf32> into tensor<?x6xf32>
  %2 = ck.bias %1, %bias axes [1] : tensor<?x6xf32>, tensor<6xf32>
  return %2 : tensor<?x6xf32>
}

// -----

// The bias spans a part of the product's axis, so the operand is split.
// CHECK-LABEL: func @partial
// CHECK: tensor.expand_shape
// CHECK: ck.gemm "mk,nAk->mnA"
// CHECK-NOT: ck.map
func.func @partial(%a: tensor<6x8xf32>, %bias: tensor<3xf32>) -> tensor<6x2x3xf32> {
  %0 = ck.gemm "mk,nk->mn" %a, %a : tensor<6x8xf32>, tensor<6x8xf32> -> tensor<6x6xf32>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [6, 2, 3] : tensor<6x6xf32> into tensor<6x2x3xf32>
  %2 = ck.bias %1, %bias axes [2] : tensor<6x2x3xf32>, tensor<3xf32>
  return %2 : tensor<6x2x3xf32>
}

// -----

// One kernel would overwrite its own operand.
// CHECK-LABEL: func @alias
// CHECK: ck.gemm
// CHECK-NEXT: tensor.collapse_shape
// CHECK-NEXT: ck.map
func.func @alias(%a: tensor<16xf32>, %b: tensor<16x4x4xf32>) -> (tensor<16xf32> {ck.alias = 0}) {
  %0 = ck.gemm "k,kmn->mn" %a, %b : tensor<16xf32>, tensor<16x4x4xf32> -> tensor<4x4xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<4x4xf32> into tensor<16xf32>
  %2 = arith.addf %1, %a : tensor<16xf32>
  return %2 : tensor<16xf32>
}
