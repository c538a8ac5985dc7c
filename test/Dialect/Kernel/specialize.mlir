// RUN: ck-opt %s --convert-ck-to-kernel --ck-specialize --cse | ck-opt | FileCheck %s

// CHECK-LABEL: @taps_become_steps
//       CHECK: #ck_kernel.axes<[m 2, m 8, m 8, n 32, step 3, step 3, k 64]>
func.func @taps_become_steps(%x: tensor<2x8x8x64xf16>, %w: tensor<32x3x3x64xf16>) -> tensor<2x8x8x32xf16> {
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w pad_begin [1, 1] pad_end [1, 1] : tensor<2x8x8x64xf16>, tensor<32x3x3x64xf16> -> tensor<2x8x8x32xf16>
  return %0 : tensor<2x8x8x32xf16>
}

// Without padding, a row of taps and its channels are one contiguous axis.
// CHECK-LABEL: @few_channels_span_taps
//       CHECK: #ck_kernel.axes<[m 2, m 8, m 8, n 32, k 3, k 9]>
func.func @few_channels_span_taps(%x: tensor<2x10x10x3xf16>, %w: tensor<32x3x3x3xf16>) -> tensor<2x8x8x32xf16> {
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w : tensor<2x10x10x3xf16>, tensor<32x3x3x3xf16> -> tensor<2x8x8x32xf16>
  return %0 : tensor<2x8x8x32xf16>
}

// CHECK-LABEL: @pointwise_is_a_gemm
//       CHECK: #ck_kernel.axes<[m 200, n 32, k 64]>
func.func @pointwise_is_a_gemm(%x: tensor<2x10x10x64xf16>, %w: tensor<32x1x1x64xf16>) -> tensor<2x10x10x32xf16> {
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w : tensor<2x10x10x64xf16>, tensor<32x1x1x64xf16> -> tensor<2x10x10x32xf16>
  return %0 : tensor<2x10x10x32xf16>
}

// CHECK-LABEL: @depthwise_runs_along_groups
//       CHECK: #ck_kernel.axes<[step 3, m 2, m 8, n 96]>
func.func @depthwise_runs_along_groups(%x: tensor<2x10x96x1xf16>, %w: tensor<96x1x3x1xf16>) -> tensor<2x8x96x1xf16> {
  %0 = ck.conv "nwgc,gkxc->nwgk" %x, %w : tensor<2x10x96x1xf16>, tensor<96x1x3x1xf16> -> tensor<2x8x96x1xf16>
  return %0 : tensor<2x8x96x1xf16>
}

// An image of 4 GiB is more than a tile may span, so each gets its own tiles.
// CHECK-LABEL: @giant_images_stay_near
//       CHECK: #ck_kernel.axes<[batch 2, m 4094, m 4094, n 8, step 3, k 384]>
//   CHECK-NOT: offset_bits = 64
func.func @giant_images_stay_near(%x: tensor<2x4096x4096x128xf16>, %w: tensor<8x3x3x128xf16>) -> tensor<2x4094x4094x8xf16> {
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w : tensor<2x4096x4096x128xf16>, tensor<8x3x3x128xf16> -> tensor<2x4094x4094x8xf16>
  return %0 : tensor<2x4094x4094x8xf16>
}

// CHECK-LABEL: @variants
//       CHECK: #ck_kernel.axes<[m s0, n s2 * 4, k s1 * 8]>
//       CHECK: #ck_kernel.axes<[m s0, n s1, k s2]>
//       CHECK: #ck_kernel.axes<[m s0, n s1, k s2]>{{.*}}<offset_bits = 64
//   CHECK-NOT: ck_kernel.matmul
func.func @variants(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>) -> tensor<?x?xf32> {
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// Lanes subtract a zero point that tiles cannot be padded with, in 32 bits.
// CHECK-LABEL: @zero_point_stand_by
//       CHECK: #ck_kernel.axes<[step 3, step 64, {{.*}}]>
//   CHECK-NOT: offset_bits = 64
//       CHECK: #ck_kernel.axes<[m 2, m 8, n 8, step 3, k 64]>
func.func @zero_point_stand_by(%x: tensor<2x8x64xi8>, %w: tensor<8x3x64xi8>, %z: i32) -> tensor<2x8x8xi32> {
  %0 = ck.conv "nwc,kxc->nwk" %x, %w pad_begin [1] pad_end [1] zero_points(%z, %z : i32, i32)
       : tensor<2x8x64xi8>, tensor<8x3x64xi8> -> tensor<2x8x8xi32>
  return %0 : tensor<2x8x8xi32>
}
