// RUN: ck-opt %s | ck-opt | FileCheck %s
// RUN: ck-opt %s --emit-bytecode | ck-opt | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s

!rows = tensor<?x4x32xf16>
!cache = tensor<?x16x32xf8E4M3FN>
!list = tensor<?xi32>

// CHECK-LABEL: @serving
//       CHECK: ck.attention "qgd,pkd,pkv->qgv" %arg0, %arg1, %arg1 sink("g", %arg4 : tensor<4xf32>)
//  CHECK-SAME:   along "q" causal bottom_right window [%arg5, 0] sequences "b"
//  CHECK-SAME:   query_offsets(%arg2 : tensor<?xi32>) key_lengths(%arg2 : tensor<?xi32>)
//  CHECK-SAME:   pages("bp", %arg3 : tensor<?x?xi32>) {schedule = #ck.schedule<split_k = 2>}
//  CHECK-SAME:   -> tensor<?x4x32xf16>, tensor<?x4xf32>
func.func @serving(%q: !rows, %cache: !cache, %list: !list, %table: tensor<?x?xi32>, %sink: tensor<4xf32>, %left: index) {
  %o, %lse = ck.attention "qgd,pkd,pkv->qgv" %q, %cache, %cache pages("bp", %table : tensor<?x?xi32>)
       sequences "b" query_offsets(%list : !list) key_lengths(%list : !list) sink("g", %sink : tensor<4xf32>)
       along "q" causal bottom_right window [%left, 0] {schedule = #ck.schedule<split_k = 2>}
     : !rows, !cache, !cache -> !rows, tensor<?x4xf32>
  return
}

!x = tensor<64x32xbf16>

// CHECK-LABEL: @training
//       CHECK: ck.attention_bwd "qd,kd,kv->qv" %arg0, %arg0, %arg0, %arg0, %arg1, %arg0 bias("qk", %arg2
//  CHECK-SAME:   tensor<64x64xf32> score {
//       CHECK: } mask("k,", %arg3, %arg4 : tensor<64xi1>, index) {
//       CHECK:   ck.index "q"
//       CHECK: } dropout("qk", %arg2 : tensor<64x64xf32>) {
func.func @training(%x: !x, %lse: tensor<64xf32>, %bias: tensor<64x64xf32>, %keeps: tensor<64xi1>, %n: index) {
  %0:4 = ck.attention_bwd "qd,kd,kv->qv" %x, %x, %x, %x, %lse, %x bias("qk", %bias : tensor<64x64xf32>)
     : !x, !x, !x, !x, tensor<64xf32>, !x -> !x, !x, !x, tensor<64x64xf32>
  score {
  ^bb0(%s: f32):
    %1 = math.tanh %s : f32
    ck.yield %1 : f32
  } mask("k,", %keeps, %n : tensor<64xi1>, index) {
  ^bb0(%keep: i1, %most: index):
    %i = ck.index "q"
    %1 = arith.cmpi slt, %i, %most : index
    %2 = arith.andi %1, %keep : i1
    ck.yield %2 : i1
  } dropout("qk", %bias : tensor<64x64xf32>) {
  ^bb0(%factor: f32):
    ck.yield %factor : f32
  }
  return
}
