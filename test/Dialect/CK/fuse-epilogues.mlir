// RUN: ck-opt %s --ck-fuse-epilogues | ck-opt | FileCheck %s

// CHECK-LABEL: @chain
//       CHECK: ck.gemm "mk,nk->mn" {{.*}} -> tensor<8x4xi8> epilogue "mn,n,->mn" %arg2, %arg3 : tensor<4xi32>, f32
//  CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %{{.*}}: f32):
//       CHECK:   arith.addi
//       CHECK:   arith.maxsi
//       CHECK:   arith.mulf
//   CHECK-NOT: ck.map
func.func @chain(%a: tensor<8x2xi8>, %b: tensor<4x2xi8>, %bias: tensor<4xi32>, %s: f32) -> tensor<8x4xi8> {
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<8x2xi8>, tensor<4x2xi8> -> tensor<8x4xi32>
  %1 = ck.bias %0, %bias axes [1] : tensor<8x4xi32>, tensor<4xi32>
  %2 = ck.activation relu %1 : tensor<8x4xi32>
  %3 = ck.requant toward_zero %2, %s : tensor<8x4xi32>, f32 -> tensor<8x4xi8>
  return %3 : tensor<8x4xi8>
}

// The product stays an f16 on its way to the f32.
// CHECK-LABEL: @diamond_keeps_its_rounding
//       CHECK: epilogue "mn->mn" {
//  CHECK-NEXT: ^bb0(%[[C:.*]]: f16):
//   CHECK-DAG:   %[[EXP:.*]] = math.exp %[[C]]
//   CHECK-DAG:   %[[NEG:.*]] = arith.negf %[[C]]
//       CHECK:   arith.mulf %[[EXP]], %[[NEG]] : f16
//   CHECK-NOT: ck.map
func.func @diamond_keeps_its_rounding(%a: tensor<4x4xf16>) -> tensor<4x4xf32> {
  %0 = ck.gemm "mk,nk->mn" %a, %a : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  %1 = math.exp %0 : tensor<4x4xf16>
  %2 = arith.negf %0 : tensor<4x4xf16>
  %3 = arith.mulf %1, %2 : tensor<4x4xf16>
  %4 = arith.extf %3 : tensor<4x4xf16> to tensor<4x4xf32>
  return %4 : tensor<4x4xf32>
}

// CHECK-LABEL: @transposes_become_layouts
//  CHECK-NEXT: ck.gemm "km,nk->nm" %arg0, %arg1
//   CHECK-NOT: ck.map
func.func @transposes_become_layouts(%a: tensor<2x8xf32>, %b: tensor<4x2xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<8x2xf32>
  %t = linalg.transpose ins(%a : tensor<2x8xf32>) outs(%e : tensor<8x2xf32>) permutation = [1, 0]
  %0 = ck.gemm "mk,nk->mn" %t, %b : tensor<8x2xf32>, tensor<4x2xf32> -> tensor<8x4xf32>
  %f = tensor.empty() : tensor<4x8xf32>
  %1 = linalg.transpose ins(%0 : tensor<8x4xf32>) outs(%f : tensor<4x8xf32>) permutation = [1, 0]
  return %1 : tensor<4x8xf32>
}

// CHECK-LABEL: @product_with_two_readers
//   CHECK-NOT: epilogue
//       CHECK: ck.map
func.func @product_with_two_readers(%a: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %0 = ck.gemm "mk,nk->mn" %a, %a : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = ck.activation relu %0 : tensor<4x4xf32>
  return %0, %1 : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @product_that_is_broadcast
//   CHECK-NOT: epilogue
//       CHECK: ck.map "ab,b->ab"
func.func @product_that_is_broadcast(%a: tensor<4x4xf32>, %v: tensor<4xf32>) -> tensor<4x4xf32> {
  %0 = ck.gemm "mk,k->m" %a, %v : tensor<4x4xf32>, tensor<4xf32> -> tensor<4xf32>
  %1 = ck.bias %a, %0 axes [1] : tensor<4x4xf32>, tensor<4xf32>
  return %1 : tensor<4x4xf32>
}

// CHECK-LABEL: @maps_on_the_other_operands
//  CHECK-NEXT: epilogue "mn,mn,,nm->mn" %arg1, %arg2, %arg3
//   CHECK-NOT: ck.map
!t = tensor<4x4xf32>
func.func @maps_on_the_other_operands(%a: !t, %c: !t, %beta: f32, %d: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %a : !t, !t -> !t
  %1 = ck.scale %c, %beta : !t, f32 -> !t
  %2 = arith.addf %0, %1 : !t
  %e = tensor.empty() : !t
  %3 = linalg.transpose ins(%d : !t) outs(%e : !t) permutation = [1, 0]
  %4 = arith.mulf %2, %3 : !t
  return %4 : !t
}
