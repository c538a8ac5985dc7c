// RUN: ck-opt %s | ck-opt | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s
// RUN: ck-opt %s --emit-bytecode | ck-opt | FileCheck %s

// CHECK-LABEL: @gemm
func.func @gemm(%a: tensor<8x?xf16> {ck.layout = strided<[?, 1]>}, %b: tensor<?x4xf16>, %c: tensor<8x4xf32>)
    -> (tensor<8x4xf32> {ck.alias = 2}) {
  // CHECK: ck.gemm "mk,kn->mn" %arg0, %arg1 compute(f8E5M2FNUZ, f8E4M3FNUZ)
  // CHECK-SAME: {schedule = #ck.schedule<tile = [256, 128, 64], waves = [2, 2], instruction = matrix, split_k = 2, atomics = true>}
  %0 = ck.gemm "mk,kn->mn" %a, %b compute(f8E5M2FNUZ, f8E4M3FNUZ)
       {schedule = #ck.schedule<atomics = true, tile = [256, 128, 64], waves = [2, 2], instruction = matrix, split_k = 2>}
       : tensor<8x?xf16>, tensor<?x4xf16> -> tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

// CHECK-LABEL: @clauses_in_any_order
func.func @clauses_in_any_order(%x: tensor<1x8x8x4xui8>, %w: tensor<2x3x3x4xi8>, %s: index, %za: i32, %zb: tensor<2xi32>) {
  // CHECK: ck.conv "nhwc,kyxc->nhwk" %arg0, %arg1 strides [%arg2, 1] dilations [1, 2] pad_begin [0, 1] pad_end [1, 0]
  // CHECK-SAME: zero_points(%arg3, %arg4 : i32, tensor<2xi32>) {schedule = #ck.schedule<instruction = vector>}
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w zero_points(%za, %zb : i32, tensor<2xi32>)
       pad_end [1, 0] dilations [1, 2] strides [%s, 1] pad_begin [0, 1] {schedule = #ck.schedule<instruction = vector>}
       : tensor<1x8x8x4xui8>, tensor<2x3x3x4xi8> -> tensor<1x?x5x2xi32>
  return
}

// CHECK-LABEL: @gradients
func.func @gradients(%dy: tensor<1x6x2xf32>, %w: tensor<2x3x4xf32>, %x: tensor<1x8x4xf32>, %n: index) {
  // CHECK: ck.conv_bwd_data "nwk,kxc->nwc" %arg0, %arg1 sizes [%arg3] compute(tf32) :
  %0 = ck.conv_bwd_data "nwk,kxc->nwc" %dy, %w compute(tf32) sizes [%n] : tensor<1x6x2xf32>, tensor<2x3x4xf32> -> tensor<1x?x4xf32>
  // CHECK: ck.conv_bwd_weight "nwk,nwc->kxc" %arg0, %arg2 :
  %1 = ck.conv_bwd_weight "nwk,nwc->kxc" %dy, %x : tensor<1x6x2xf32>, tensor<1x8x4xf32> -> tensor<2x3x4xf32>
  return
}

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: tensor<8x4xi32>, %b: tensor<4xi8>, %s: tensor<4xf32>, %t: f32, %z: i32) {
  // CHECK: ck.bias %arg0, %arg1 axes [1] : tensor<8x4xi32>, tensor<4xi8>
  %0 = ck.bias %x, %b axes [1] : tensor<8x4xi32>, tensor<4xi8>
  // CHECK: ck.scale %0, %arg3 zero_point %arg4 : tensor<8x4xi32>, f32 -> tensor<8x4xf16>
  %1 = ck.scale %0, %t zero_point %z : tensor<8x4xi32>, f32 -> tensor<8x4xf16>
  // CHECK: ck.activation hard_swish %1 : tensor<8x4xf16>
  %2 = ck.activation hard_swish %1 : tensor<8x4xf16>
  // CHECK: ck.requant nearest_even %2, %arg2 axes [1] zero_point %arg4 clamp [0, 200] :
  %3 = ck.requant nearest_even %2, %s clamp [0, 200] zero_point %z axes [1] : tensor<8x4xf16>, tensor<4xf32> -> tensor<8x4xui8>
  // CHECK: ck.map "mn,->nm" %3, %arg3 : tensor<8x4xui8>, f32 -> tensor<4x8xf32> {
  %4 = ck.map "mn,->nm" %3, %t : tensor<8x4xui8>, f32 -> tensor<4x8xf32> {
  ^bb0(%byte: i8, %scalar: f32):
    ck.yield %scalar : f32
  }
  return
}
