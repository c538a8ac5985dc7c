// RUN: ck-opt %s --transform-interpreter --split-input-file --verify-diagnostics | FileCheck %s

!a = tensor<256x64xf16>
!b = tensor<64x64xf16>

// CHECK-LABEL: @products
//  CHECK-NEXT: ck.gemm "ij,kj->ik" %arg0, %arg1 {schedule = #ck.schedule<tile = [128, 64, 32]>}
//  CHECK-NEXT: ck.gemm "mk,nk->mn" %arg1, %arg1 :
//  CHECK-NEXT: ck.gemm "mk,kn->mn" %arg0, %arg1 :
func.func @products(%a: !a, %b: !b) -> (!a, !b, !a) {
  %0 = ck.gemm "ij,kj->ik" %a, %b {schedule = #ck.schedule<split_k = 2>} : !a, !b -> !a
  %1 = ck.gemm "mk,nk->mn" %b, %b : !b, !b -> !b
  %2 = ck.gemm "mk,kn->mn" %a, %b : !a, !b -> !a
  return %0, %1, %2 : !a, !b, !a
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @tall(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    %m = transform.ck.match.layout %op "mk,nk->mn" extents "m" : (!transform.any_op) -> !transform.param<i64>
    %least = transform.param.constant 128 : i64 -> !transform.param<i64>
    transform.match.param.cmpi ge %m, %least : !transform.param<i64>
    transform.yield %op : !transform.any_op
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.collect_matching @tall in %root : (!transform.any_op) -> !transform.any_op
    transform.ck.set_schedule %ops : !transform.any_op, #ck.schedule<tile = [128, 64, 32]>
    transform.yield
  }
}

// -----

func.func @no_product(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-note @below {{}}
  %0 = ck.activation relu %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["ck.activation"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{schedule}}
    transform.ck.set_schedule %ops : !transform.any_op, #ck.schedule<split_k = 2>
    transform.yield
  }
}
