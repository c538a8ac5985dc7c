// RUN: ck-opt --convert-linalg-to-ck=remarks --split-input-file --verify-diagnostics %s | FileCheck %s

// The bias is the initial value, and the rescale is copied as upstream expands it.
// CHECK-LABEL: func @quantized
// CHECK-SAME: (%[[X:.*]]: tensor<1x8x8x4xi8>, %[[W:.*]]: tensor<6x3x3x4xi8>, %[[BIAS:.*]]: tensor<6xi32>, %[[SHIFT:.*]]: tensor<6xi8>)
// CHECK-NOT: tensor.pad
// CHECK: %[[SUMS:.*]] = ck.conv "nhwc,kyxc->nhwk" %[[X]], %[[W]] strides [2, 2] pad_begin [1, 0] pad_end [0, 1] zero_points(
// CHECK: %[[BIASED:.*]] = ck.map "abcd,d->abcd" %[[SUMS]], %[[BIAS]]
// CHECK: ck.map "abcd,d->abcd" %[[BIASED]], %[[SHIFT]]
// CHECK: arith.shrsi
// CHECK-NOT: {{linalg|tosa}}
#each = affine_map<(n, h, w, k) -> (n, h, w, k)>
func.func @quantized(%x: tensor<1x8x8x4xi8>, %w: tensor<6x3x3x4xi8>, %bias: tensor<6xi32>, %shift: tensor<6xi8>) -> tensor<1x4x4x6xi32> {
  %fill = arith.constant 3 : i8
  %z = arith.constant 3 : i32
  %padded = tensor.pad %x low[0, 1, 0, 0] high[0, 0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %fill : i8
  } : tensor<1x8x8x4xi8> to tensor<1x9x9x4xi8>
  %e = tensor.empty() : tensor<1x4x4x6xi32>
  %init = linalg.broadcast ins(%bias : tensor<6xi32>) outs(%e : tensor<1x4x4x6xi32>) dimensions = [0, 1, 2]
  %0 = linalg.conv_2d_nhwc_fhwc_q {strides = dense<2> : vector<2xi64>} ins(%padded, %w, %z, %z : tensor<1x9x9x4xi8>, tensor<6x3x3x4xi8>, i32, i32) outs(%init : tensor<1x4x4x6xi32>) -> tensor<1x4x4x6xi32>
  %1 = linalg.generic {indexing_maps = [#each, affine_map<(n, h, w, k) -> (k)>, #each], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%0, %shift : tensor<1x4x4x6xi32>, tensor<6xi8>) outs(%e : tensor<1x4x4x6xi32>) {
  ^bb0(%sum: i32, %by: i8, %unused: i32):
    %2 = tosa.apply_scale %sum, %z, %by {rounding_mode = DOUBLE_ROUND} : (i32, i32, i8) -> i32
    linalg.yield %2 : i32
  } -> tensor<1x4x4x6xi32>
  return %1 : tensor<1x4x4x6xi32>
}

// -----

// Padding that is not zero stays, and the convolution reads its result.
// CHECK-LABEL: func @other_padding
// CHECK: %[[PADDED:.*]] = tensor.pad
// CHECK: ck.conv "nwc,xck->nwk" %[[PADDED]], %{{[^ ]*}} {schedule = #ck.schedule<split_k = 2>}
func.func @other_padding(%x: tensor<1x8x4xf32>, %w: tensor<3x4x2xf32>, %c: tensor<1x8x2xf32>) -> tensor<1x8x2xf32> {
  %one = arith.constant 1.0 : f32
  %padded = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %one : f32
  } : tensor<1x8x4xf32> to tensor<1x10x4xf32>
  %0 = linalg.conv_1d_nwc_wcf {schedule = #ck.schedule<split_k = 2>} ins(%padded, %w : tensor<1x10x4xf32>, tensor<3x4x2xf32>) outs(%c : tensor<1x8x2xf32>) -> tensor<1x8x2xf32>
  return %0 : tensor<1x8x2xf32>
}

// -----

// linalg rounds the operands to the result's type.
// CHECK-LABEL: func @narrowing
// CHECK: ck.gemm "mk,kn->mn" %{{.*}} compute(bf16) : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
func.func @narrowing(%a: tensor<4x4xf32>, %c: tensor<4x4xbf16>) -> tensor<4x4xbf16> {
  %0 = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%c : tensor<4x4xbf16>) -> tensor<4x4xbf16>
  return %0 : tensor<4x4xbf16>
}

// -----

// A product that is also returned has no epilogue.
// CHECK-LABEL: func @two_readers
// CHECK: ck.gemm
// CHECK: linalg.exp
!t = tensor<4x4xf32>
func.func @two_readers(%a: !t) -> (!t, !t) {
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  // expected-remark @+1 {{'linalg.exp' is left alone: it is in no product's epilogue}}
  %1 = linalg.exp ins(%0 : !t) outs(%a : !t) -> !t
  return %0, %1 : !t, !t
}

// -----

// CHECK-LABEL: func @left_alone
// CHECK-NOT: ck.
!t = tensor<4x4xf32>
!wide = tensor<4x4xi64>
#each = affine_map<(m, n) -> (m, n)>
func.func @left_alone(%a: !t, %wide: !wide, %bytes: tensor<4x4xi8>, %c: tensor<2x2xf32>, %row: tensor<4xf32>, %m: memref<4x4xf32>, %z: tensor<4x4xcomplex<f32>>)
    -> (!wide, !wide, tensor<2x2xf32>, tensor<4xf32>, tensor<4xf32>, !t, tensor<4x4xcomplex<f32>>) {
  // expected-remark @+1 {{no product multiplies i64}}
  %0 = linalg.matmul ins(%wide, %wide : !wide, !wide) outs(%wide : !wide) -> !wide
  // expected-remark @+1 {{no product sums in i64}}
  %1 = linalg.matmul ins(%bytes, %bytes : tensor<4x4xi8>, tensor<4x4xi8>) outs(%wide : !wide) -> !wide
  // expected-remark @+1 {{it reads only a part of its image}}
  %2 = linalg.conv_2d ins(%a, %c : !t, tensor<2x2xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @+1 {{its body does not add a product to the result}}
  %3 = linalg.reduce { arith.addf } ins(%a : !t) outs(%row : tensor<4xf32>) dimensions = [1]
  // expected-remark @+1 {{loop 1 indexes only one tensor}}
  %4 = linalg.generic {indexing_maps = [#each, affine_map<(m, n) -> (m)>, affine_map<(m, n) -> (m)>], iterator_types = ["parallel", "reduction"]}
      ins(%a, %row : !t, tensor<4xf32>) outs(%row : tensor<4xf32>) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  // expected-remark @+1 {{an epilogue cannot hold this 'linalg.index'}}
  %5 = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel", "parallel"]} outs(%a : !t) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %element = tensor.extract %row[%i] : tensor<4xf32>
    linalg.yield %element : f32
  } -> !t
  // expected-remark @+1 {{it works on buffers, not on tensors}}
  linalg.matmul ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  // expected-remark @+1 {{kernels do not take tensor<4x4xcomplex<f32>>}}
  %6 = linalg.matmul ins(%z, %z : tensor<4x4xcomplex<f32>>, tensor<4x4xcomplex<f32>>) outs(%z : tensor<4x4xcomplex<f32>>) -> tensor<4x4xcomplex<f32>>
  return %0, %1, %2, %3, %4, %5, %6 : !wide, !wide, tensor<2x2xf32>, tensor<4xf32>, tensor<4xf32>, !t, tensor<4x4xcomplex<f32>>
}
