// RUN: ck-opt %s --ck-fuse-epilogues --convert-ck-to-kernel --ck-specialize --ck-choose-schedule --ck-split-k --cse | FileCheck %s

!a = tensor<32x4096xbf16>
!c = tensor<32x32xbf16>

// CHECK-LABEL: @in_order
//       CHECK: %[[PARTS:.*]] = ck_plan.alloc %c4096{{.*}} : <f32>
//       CHECK: #ck_kernel.axes<[m 32, n 32, k 4096, split 4]> {{.*}} outputs(%[[PARTS]] :
//  CHECK-NEXT: ^bb0(%[[SUM:.*]]: f32):
//  CHECK-NEXT:   ck_kernel.yield %[[SUM]]
//       CHECK: #ck_kernel.axes<[m 32, n 32, step 4]> {{.*}} partials(%[[PARTS]] :
//       CHECK:   math.tanh
func.func @in_order(%a: !a) -> !c {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<split_k = 4>} : !a, !a -> !c
  %1 = ck.activation tanh %0 : !c
  return %1 : !c
}

// CHECK-LABEL: @atomically
//       CHECK: %[[SUMS:.*]] = ck_plan.alloc %c1024{{.*}} : <f32>
//       CHECK: #ck_kernel.axes<[m 32, n 32]> {{.*}} outputs(%[[SUMS]] :
//       CHECK: #ck_kernel.axes<[m 32, n 32, k 4096, split 4]> {{.*}} outputs(%[[SUMS]] : {{.*}} attributes {atomic,
//       CHECK: #ck_kernel.axes<[m 32, n 32]> {{.*}} inputs(%[[SUMS]] :
func.func @atomically(%a: !a) -> !c {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<split_k = 4, atomics = true>} : !a, !a -> !c
  return %0 : !c
}
