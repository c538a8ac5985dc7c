// RUN: ck-opt %s --ck-fuse-epilogues | FileCheck %s

!pair = tensor<2xf32>

// The factor of a batch normalization.
// CHECK-LABEL: @arithmetic
//  CHECK-NEXT: arith.constant dense<[1.500000e+00, -2.000000e+00]>
//  CHECK-NEXT: return
func.func @arithmetic() -> !pair {
  %gamma = arith.constant dense<[3.0, -8.0]> : !pair
  %variance = arith.constant dense<[4.0, 16.0]> : !pair
  %0 = math.rsqrt %variance : !pair
  %1 = arith.mulf %gamma, %0 : !pair
  return %1 : !pair
}

// CHECK-LABEL: @movement
//  CHECK-NEXT: arith.constant dense<{{\[\[}}1, 3, 5], [2, 4, 6], [3, 7, 11]]>
//  CHECK-NEXT: return
func.func @movement() -> tensor<3x3xi32> {
  %c = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %t = ck.map "mn->nm" %c : tensor<3x2xi32> -> tensor<2x3xi32> { ^bb0(%e: i32): ck.yield %e : i32 }
  %first = tensor.extract_slice %t[0, 0] [1, 3] [1, 1] : tensor<2x3xi32> to tensor<1x3xi32>
  %second = tensor.extract_slice %t[1, 0] [1, 3] [1, 1] : tensor<2x3xi32> to tensor<1x3xi32>
  %sum = arith.addi %first, %second : tensor<1x3xi32>
  %0 = tensor.concat dim(0) %t, %sum : (tensor<2x3xi32>, tensor<1x3xi32>) -> tensor<3x3xi32>
  return %0 : tensor<3x3xi32>
}

// Widened weights would be larger than they are stored.
// CHECK-LABEL: @widening
//       CHECK: ck.map
func.func @widening() -> !pair {
  %c = arith.constant dense<[1, 2]> : tensor<2xi8>
  %0 = arith.sitofp %c : tensor<2xi8> to !pair
  return %0 : !pair
}

// CHECK-LABEL: @undefined
//       CHECK: arith.divsi
func.func @undefined() -> tensor<2xi32> {
  %c = arith.constant dense<[1, 0]> : tensor<2xi32>
  %0 = arith.divsi %c, %c : tensor<2xi32>
  return %0 : tensor<2xi32>
}
