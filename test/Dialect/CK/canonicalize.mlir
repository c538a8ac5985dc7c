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
