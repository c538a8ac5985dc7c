// RUN: ck-opt %s --ck-fuse-tiles | ck-opt | FileCheck %s

!x = tensor<256x64xf16>
!y = tensor<256x256xf16>
!ids = tensor<256xi32>

// The reader of the first GEMM that cannot join moves after the kernel.
// CHECK-LABEL: @gathered_and_gated
//  CHECK-NEXT: %[[R:.*]]:2 = ck_kernel.tile_fusion ["mn", "mn"]
//  CHECK-NEXT:   ck.gather
//  CHECK-NEXT:   ck.gemm
//  CHECK-NEXT:   ck.gemm
//  CHECK-NEXT:   ck.map
//       CHECK: ck.softmax "mn->mn" over "n" %[[R]]#0
func.func @gathered_and_gated(%table: !x, %ids: !ids, %gate: !x, %up: !x) -> (!y, !y) {
  %x = ck.gather "vk,m->mk" %table, %ids : !x, !ids -> !x
  %0 = ck.gemm "mk,nk->mn" %x, %gate : !x, !x -> !y
  %1 = ck.softmax "mn->mn" over "n" %0 : !y -> !y
  %2 = ck.gemm "ac,bc->ab" %x, %up : !x, !x -> !y
  %3 = ck.map "mn,mn->mn" %0, %2 : !y, !y -> !y {
  ^bb0(%a: f16, %b: f16):
    %4 = arith.mulf %a, %b : f16
    ck.yield %4 : f16
  }
  return %1, %3 : !y, !y
}

// CHECK-LABEL: @chained
//  CHECK-NEXT: ck_kernel.tile_fusion
//  CHECK-NEXT:   ck.gemm
//  CHECK-NEXT:   ck.gemm
func.func @chained(%x: !x, %w1: !x, %w2: !x) -> !x {
  %0 = ck.gemm "mk,nk->mn" %x, %w1 : !x, !x -> !y
  %1 = ck.gemm "mk,kn->mn" %0, %w2 : !y, !x -> !x
  return %1 : !x
}

// CHECK-LABEL: @scatters_to_one_place
//  CHECK-NEXT: ck_kernel.tile_fusion ["td", "td"]
func.func @scatters_to_one_place(%keys: !x, %values: !x, %new: !x, %ids: !ids) -> (!x, !x) {
  %0 = ck.scatter "sd,td,t->sd" %keys, %new, %ids : !x, !x, !ids
  %1 = ck.scatter "sd,td,t->sd" %values, %new, %ids : !x, !x, !ids
  return %0, %1 : !x, !x
}

!long = tensor<32x65536xf16>
!few = tensor<32x32xf16>

// One tile with a long sum needs split-K.
// CHECK-LABEL: @few_tiles
//   CHECK-NOT: tile_fusion
func.func @few_tiles(%x: !long, %a: !long, %b: !long) -> (!few, !few) {
  %0 = ck.gemm "mk,nk->mn" %x, %a : !long, !long -> !few
  %1 = ck.gemm "mk,nk->mn" %x, %b : !long, !long -> !few
  return %0, %1 : !few, !few
}
