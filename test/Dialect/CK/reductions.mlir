// RUN: ck-opt %s | ck-opt | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s
// RUN: ck-opt %s --emit-bytecode | ck-opt | FileCheck %s

// CHECK-LABEL: @reduce
func.func @reduce(%x: tensor<?x?xf32>, %taps: index) -> (tensor<?x?xf32>, tensor<?x?xi32>) {
  // CHECK: ck.reduce "nW->nw,nw" over "x" %arg0 windows "Wwx" window [%arg1] strides [2] : tensor<?x?xf32> ->
  %0:2 = ck.reduce "nW->nw,nw" over "x" %x strides [2] window [%taps] windows "Wwx"
       : tensor<?x?xf32> -> tensor<?x?xf32>, tensor<?x?xi32> {
  ^bb0(%e: f32):
    // CHECK: ck.index "W"
    %pixel = ck.index "W"
    %position = arith.index_cast %pixel : index to i32
    // CHECK: ck.fold moments %{{.*}} : f32{{$}}
    %mean, %variance = ck.fold moments %e : f32
    // CHECK: ck.fold argmax %{{.*}}, %{{.*}} : f32, i32{{$}}
    %best, %where = ck.fold argmax %e, %position : f32, i32
    ck.yield %variance, %where : f32, i32
  }
  return %0#0, %0#1 : tensor<?x?xf32>, tensor<?x?xi32>
}

// CHECK-LABEL: @names
func.func @names(%x: tensor<4x8xf16>, %q: tensor<4x8xui4>, %s: tensor<4x2xf8E8M0FNU>, %z: tensor<4x2xui4>,
                 %alpha: f32, %bias: tensor<f32>) {
  // CHECK: ck.aggregate amax "mn->" %arg0 : tensor<4x8xf16> -> tensor<f32>
  %0 = ck.aggregate amax "mn->" %x : tensor<4x8xf16> -> tensor<f32>
  // CHECK: ck.norm "mn->mn" over "n" %arg0 epsilon 2.500000e-01 :
  %1 = ck.norm "mn->mn" over "n" %x epsilon 0.25 : tensor<4x8xf16> -> tensor<4x8xf16>
  // CHECK: ck.pool average_inside "nw->nw" %arg0 window [3] pad_begin [2] :
  %2 = ck.pool average_inside "nw->nw" %x window [3] pad_begin [2] : tensor<4x8xf16> -> tensor<4x8xf16>
  // CHECK: ck.dequant %arg1, %arg2 zero_point %arg3 block [1, 4] :
  %3 = ck.dequant %q, %s zero_point %z block [1, 4]
     : tensor<4x8xui4>, tensor<4x2xf8E8M0FNU>, tensor<4x2xui4> -> tensor<4x8xf16>
  // CHECK: ck.attention "qd,kd,kv->qv" %arg0, %arg0, %arg0 scale %arg4 bias("", %arg5 : tensor<f32>) causal :
  %4 = ck.attention "qd,kd,kv->qv" %x, %x, %x bias("", %bias : tensor<f32>) causal scale %alpha
     : tensor<4x8xf16>, tensor<4x8xf16>, tensor<4x8xf16> -> tensor<4x8xf16>
  return
}

// CHECK-LABEL: @groups
func.func @groups(%a: tensor<4x8xf32>, %b: tensor<3x8x8xf32>, %sizes: tensor<3xi32>, %i: tensor<4x4xi8>, %z: i32) {
  // CHECK: ck.gemm "mk,gkn->mn" %arg0, %arg1 compute(tf32) groups("m", %arg2 : tensor<3xi32>) :
  %0 = ck.gemm "mk,gkn->mn" %a, %b groups("m", %sizes : tensor<3xi32>) compute(tf32)
     : tensor<4x8xf32>, tensor<3x8x8xf32> -> tensor<4x8xf32>
  // The generic form as it was before there were groups.
  // CHECK: ck.gemm "mk,kn->mn" %arg3, %arg3 zero_points(%arg4, %arg4 : i32, i32) :
  %1 = "ck.gemm"(%i, %i, %z, %z) <{layout = "mk,kn->mn", operandSegmentSizes = array<i32: 1, 1, 2, 0>}> ({})
     : (tensor<4x4xi8>, tensor<4x4xi8>, i32, i32) -> tensor<4x4xi32>
  return
}

// CHECK-LABEL: @col2im
//       CHECK: ck.col2im "nhwyxc->nhwc" %{{.*}} window [3, 3]
func.func @col2im(%columns: tensor<2x7x7x3x3x8xf16>) -> tensor<2x9x9x8xf16> {
  %x = ck.col2im "nhwyxc->nhwc" %columns window [3, 3] : tensor<2x7x7x3x3x8xf16> -> tensor<2x9x9x8xf16>
  return %x : tensor<2x9x9x8xf16>
}

// CHECK-LABEL: @norm_bwd_weight
//       CHECK: ck.norm_bwd_weight "mn,mn,m,m->n,n"
func.func @norm_bwd_weight(%x: tensor<8x4xf32>, %row: tensor<8xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %dgamma, %dbeta = ck.norm_bwd_weight "mn,mn,m,m->n,n" %x, %x, %row, %row
      : tensor<8x4xf32>, tensor<8x4xf32>, tensor<8xf32>, tensor<8xf32> -> tensor<4xf32>, tensor<4xf32>
  return %dgamma, %dbeta : tensor<4xf32>, tensor<4xf32>
}
