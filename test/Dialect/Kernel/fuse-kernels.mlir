// RUN: ck-opt %s --ck-expand-elementwise --ck-fuse-kernels | ck-opt | FileCheck %s

!t = tensor<64x64xf32>

// CHECK-LABEL: @prologue
//  CHECK-NEXT: ck_kernel.fusion
//  CHECK-NEXT:   %[[A:.*]] = ck.map
//       CHECK:   %[[C:.*]] = ck.gemm "mk,nk->mn" %[[A]], %arg1
//  CHECK-NEXT:   ck_kernel.yield %[[C]] :
func.func @prologue(%a: tensor<64x64xi8>, %b: !t) -> !t {
  %0 = arith.sitofp %a : tensor<64x64xi8> to !t
  %1 = ck.gemm "mk,nk->mn" %0, %b : !t, !t -> !t
  return %1 : !t
}

// Only a prologue that spares bytes pays.
// CHECK-LABEL: @wide_operand
//   CHECK-NOT: ck_kernel.fusion
func.func @wide_operand(%a: !t, %b: !t) -> !t {
  %0 = arith.negf %a : !t
  %1 = ck.gemm "mk,nk->mn" %0, %b : !t, !t -> !t
  return %1 : !t
}

// CHECK-LABEL: @two_results
//  CHECK-NEXT: %[[BOTH:.*]]:2 = ck_kernel.fusion
//  CHECK-NEXT:   %[[C:.*]] = ck.gemm
//  CHECK-NEXT:   %[[D:.*]] = ck.map {{.*}} %[[C]]
//       CHECK:   ck_kernel.yield %[[C]], %[[D]] :
//       CHECK: return %[[BOTH]]#0, %[[BOTH]]#1
func.func @two_results(%a: !t, %b: !t) -> (!t, !t) {
  %0 = ck.gemm "mk,nk->mn" %a, %b : !t, !t -> !t
  %1 = math.tanh %0 : !t
  return %0, %1 : !t, !t
}

// A softmax reads other elements than the one that it writes.
// CHECK-LABEL: @reduction_stays_apart
//   CHECK-NOT: ck_kernel.fusion
//       CHECK: return
func.func @reduction_stays_apart(%a: !t, %b: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %b : !t, !t -> !t
  %1 = ck.softmax "mn->mn" over "n" %0 : !t -> !t
  return %1 : !t
}
