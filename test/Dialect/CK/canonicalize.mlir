// RUN: ck-opt %s --canonicalize | FileCheck %s

!t = tensor<8x4xf32>

// CHECK-LABEL: @neutral
//  CHECK-NEXT: %[[RELU:.*]] = ck.activation relu %arg0
//  CHECK-NEXT: return %[[RELU]]
func.func @neutral(%x: !t) -> !t {
  %zeros = arith.constant dense<-0.0> : tensor<4xf32>
  %one = arith.constant 1.0 : f32
  %0 = ck.bias %x, %zeros axes [1] : !t, tensor<4xf32>
  %1 = ck.scale %0, %one : !t, f32 -> !t
  %2 = ck.map "mn->mn" %1 : !t -> !t { ^bb0(%e: f32): ck.yield %e : f32 }
  %3 = ck.activation relu %2 : !t
  %4 = ck.activation relu %3 : !t
  return %4 : !t
}

// Adding +0 changes a -0.
// CHECK-LABEL: @plus_zero
//       CHECK: ck.bias
func.func @plus_zero(%x: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %0 = ck.bias %x, %zero : !t, f32
  return %0 : !t
}

// CHECK-LABEL: @constant
//  CHECK-NEXT: %[[CLAMPED:.*]] = arith.constant dense<[0.000000e+00, 3.000000e+00, 6.000000e+00]>
//  CHECK-NEXT: return %[[CLAMPED]]
func.func @constant() -> tensor<3xf32> {
  %0 = arith.constant dense<[-2.0, 3.0, 7.0]> : tensor<3xf32>
  %1 = ck.activation relu6 %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: @extents
//  CHECK-NEXT: %[[SUM:.*]] = ck.gemm "mk,nk->mn" %arg0, %arg0 : tensor<8x4xf32>, tensor<8x4xf32> -> tensor<8x8xf32>
//  CHECK-NEXT: %[[TANH:.*]] = ck.activation tanh %[[SUM]] : tensor<8x8xf32>
//  CHECK-NEXT: tensor.cast %[[TANH]]
func.func @extents(%x: !t) -> tensor<?x?xf32> {
  %0 = tensor.cast %x : !t to tensor<?x4xf32>
  %1 = ck.gemm "mk,nk->mn" %0, %0 : tensor<?x4xf32>, tensor<?x4xf32> -> tensor<?x?xf32>
  %2 = ck.activation tanh %1 : tensor<?x?xf32>
  return %2 : tensor<?x?xf32>
}

// Only a call of this is refused.
// CHECK-LABEL: @contradiction
//  CHECK-NEXT: tensor.cast
func.func @contradiction(%x: !t, %y: tensor<8x5xf32>) -> tensor<8x8xf32> {
  %0 = tensor.cast %x : !t to tensor<8x?xf32>
  %1 = ck.gemm "mk,nk->mn" %0, %y : tensor<8x?xf32>, tensor<8x5xf32> -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// CHECK-LABEL: @clauses
//  CHECK-NEXT: ck.conv {{.*}} strides [2] {{.*}} -> tensor<1x3x8xf16>
func.func @clauses(%x: tensor<1x8x8xf16>, %w: tensor<8x3x8xf16>) -> tensor<1x?x8xf16> {
  %two = arith.constant 2 : index
  %0 = ck.conv "nwc,kxc->nwk" %x, %w strides [%two] : tensor<1x8x8xf16>, tensor<8x3x8xf16> -> tensor<1x?x8xf16>
  return %0 : tensor<1x?x8xf16>
}

// CHECK-LABEL: @operands
//       CHECK: ck.map "mn->mn" %arg0 :
func.func @operands(%x: !t, %unused: tensor<4xf32>) -> !t {
  %0 = ck.map "mn,n,mn->mn" %x, %unused, %x : !t, tensor<4xf32>, !t -> !t {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %three = arith.constant 3.0 : f32
    %1 = math.fma %a, %c, %three : f32
    ck.yield %1 : f32
  }
  return %0 : !t
}
