// RUN: ck-opt %s --inline | FileCheck %s

!t = tensor<8x8xf32>

// CHECK-NOT: @layer
func.func private @layer(%x: !t, %w: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %x, %w : !t, !t -> !t
  %1 = ck.map "mn->mn" %0 : !t -> !t {
  ^bb0(%e: f32):
    %2 = math.exp %e : f32
    ck.yield %2 : f32
  }
  return %1 : !t
}

// CHECK-LABEL: @twice
//  CHECK-NEXT: ck.gemm "mk,nk->mn" %arg0, %arg1
//  CHECK-NEXT: %[[FIRST:.*]] = ck.map
//       CHECK: ck.gemm "mk,nk->mn" %[[FIRST]], %arg1
//   CHECK-NOT: call
func.func @twice(%x: !t, %w: !t) -> !t {
  %0 = call @layer(%x, %w) : (!t, !t) -> !t
  %1 = call @layer(%0, %w) : (!t, !t) -> !t
  return %1 : !t
}
