// RUN: ck-opt %s --ck-set-target=target=gfx942 --convert-ck-to-kernel --ck-specialize --ck-fold-copies | FileCheck %s

// The filter's two taps of 16 channels are stored tap by tap.
// CHECK-LABEL: @constant_filter
//       CHECK: ck_plan.constant
//  CHECK-SAME: dense<[0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 1, 3, 5,
//   CHECK-NOT: ck_kernel.map
//       CHECK: ck_kernel.matmul
func.func @constant_filter(%x: tensor<1x9x16xi8>) -> tensor<1x8x1xi32> {
  %w = arith.constant dense<[[[0, 1], [2, 3], [4, 5], [6, 7], [8, 9], [10, 11], [12, 13], [14, 15],
      [16, 17], [18, 19], [20, 21], [22, 23], [24, 25], [26, 27], [28, 29], [30, 31]]]> : tensor<1x16x2xi8>
  %0 = ck.conv "nwc,kcx->nwk" %x, %w : tensor<1x9x16xi8>, tensor<1x16x2xi8> -> tensor<1x8x1xi32>
  return %0 : tensor<1x8x1xi32>
}

// CHECK-LABEL: @filter_from_the_caller
//       CHECK: ck_kernel.map
//       CHECK: ck_kernel.matmul
func.func @filter_from_the_caller(%x: tensor<64x900x512xi8>, %w: tensor<512x512x3xi8>) -> tensor<64x898x512xi32> {
  %0 = ck.conv "nwc,kcx->nwk" %x, %w : tensor<64x900x512xi8>, tensor<512x512x3xi8> -> tensor<64x898x512xi32>
  return %0 : tensor<64x898x512xi32>
}
