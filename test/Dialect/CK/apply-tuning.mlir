// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-apply-tuning=database=%S/../../Inputs/tuning/version-1.json | FileCheck %s

!a = tensor<96x256xi8>
!b = tensor<80x256xi8>
!c = tensor<96x80xi32>

// CHECK-LABEL: @tuned
//       CHECK: #ck.schedule<tile = [96, 16, 64], waves = [2, 1],
func.func @tuned(%a: !a, %b: !b, %z: i32, %s: f32) -> tensor<96x80xi8> {
  %0 = ck.gemm "mk,nk->mn" %a, %b zero_points(%z, %z : i32, i32) : !a, !b -> !c
  %1 = ck.activation relu %0 : !c
  %2 = ck.requant nearest_even %1, %s : !c, f32 -> tensor<96x80xi8>
  return %2 : tensor<96x80xi8>
}

// CHECK-LABEL: @another_product
//   CHECK-NOT: #ck.schedule
func.func @another_product(%a: !a, %b: !b) -> !c {
  %0 = ck.gemm "mk,nk->mn" %a, %b : !a, !b -> !c
  return %0 : !c
}
