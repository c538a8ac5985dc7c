// RUN: ck-opt %s | ck-opt | FileCheck %s
// RUN: ck-opt %s --emit-bytecode | ck-opt | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s

!table = tensor<100x64xf16>
!rows = tensor<?x64xf16>
!list = tensor<?xi32>

// CHECK-LABEL: @indexing
//       CHECK: ck.gather "vd,t->td" %arg0, %arg1 : tensor<100x64xf16>, tensor<?xi32> -> tensor<?x64xf16>
//       CHECK: ck.scatter "vd,td,t->vd" %arg0, %0, %arg1 : tensor<100x64xf16>, tensor<?x64xf16>, tensor<?xi32>
//       CHECK: ck.scan max "td->dt" over "t" %0 : tensor<?x64xf16> -> tensor<64x?xf32>
//       CHECK: ck.top_k smallest "td->tk,kt" %0 : tensor<?x64xf16> -> tensor<?x4xf16>, tensor<4x?xi64>
//       CHECK: ck.group %arg1 : tensor<?xi32> -> tensor<8xi32>, tensor<?xi32>, tensor<?xi32>
func.func @indexing(%table: !table, %ids: !list) {
  %rows = ck.gather "vd,t->td" %table, %ids : !table, !list -> !rows
  %new = ck.scatter "vd,td,t->vd" %table, %rows, %ids : !table, !rows, !list
  %peaks = ck.scan max "td->dt" over "t" %rows : !rows -> tensor<64x?xf32>
  %least:2 = ck.top_k smallest "td->tk,kt" %rows : !rows -> tensor<?x4xf16>, tensor<4x?xi64>
  %groups:3 = ck.group %ids : !list -> tensor<8xi32>, !list, !list
  return
}

!angles = tensor<?x16xf32>
!ids = tensor<?x2xi32>

// CHECK-LABEL: @layers
//       CHECK: ck.rms_norm "td->td,t" over "d" %arg0 epsilon 5.000000e-01
//       CHECK: ck.quantize "td->td,t" over "d" %arg0 : tensor<?x64xf16> -> tensor<?x64xi8>, tensor<?xf32>
//       CHECK: ck.rotary interleaved "td,tr,tr->td" %arg0, %arg1, %arg1
//       CHECK: ck.experts gelu %arg0, %arg2, %arg3, %arg4, %arg5
//       CHECK: ck.aggregate product "td->t" %arg0
func.func @layers(%x: !rows, %cos: !angles, %ids: !ids, %weights: tensor<?x2xf32>,
                  %w1: tensor<4x48x64xf16>, %w2: tensor<4x64x24xf16>) {
  %0:2 = ck.rms_norm "td->td,t" over "d" %x epsilon 0.5 : !rows -> !rows, tensor<?xf32>
  %1:2 = ck.quantize "td->td,t" over "d" %x : !rows -> tensor<?x64xi8>, tensor<?xf32>
  %2 = ck.rotary interleaved "td,tr,tr->td" %x, %cos, %cos : !rows, !angles, !angles -> !rows
  %3 = ck.experts gelu %x, %ids, %weights, %w1, %w2
     : !rows, !ids, tensor<?x2xf32>, tensor<4x48x64xf16>, tensor<4x64x24xf16> -> !rows
  %4 = ck.aggregate product "td->t" %x : !rows -> tensor<?xf32>
  return
}
