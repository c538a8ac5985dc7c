// RUN: ck-opt %s --convert-ck-to-kernel --cse | ck-opt | FileCheck %s

// CHECK-LABEL: @forward
//       CHECK: ck_kernel.matmul #ck_kernel.axes<[m 2, m 5, k 3, k 4, n 8]>
//  CHECK-SAME:   #ck_kernel.view<[d0 stride 36, d1 * 2 + d2 - 1 in 9 stride 4, d3 stride 1]>
//  CHECK-SAME:   #ck_kernel.view<[d4 stride 12, d2 stride 4, d3 stride 1]>
//  CHECK-SAME:   #ck_kernel.view<[d0 stride 40, d1 stride 8, d4 stride 1]>
func.func @forward(%x: tensor<2x9x4xf16>, %w: tensor<8x3x4xf16>) -> tensor<2x5x8xf16> {
  %0 = ck.conv "nwc,kxc->nwk" %x, %w strides [2] pad_begin [1] pad_end [1] : tensor<2x9x4xf16>, tensor<8x3x4xf16> -> tensor<2x5x8xf16>
  return %0 : tensor<2x5x8xf16>
}

// Two phases, of two taps and of one.
// CHECK-LABEL: @backward_data
//       CHECK: ck_kernel.matmul #ck_kernel.axes<[m 2, batch 1, batch 2, m 5, step (-d2 - d1 * 3 + 3) ceildiv 2, n 4, k 8]>
func.func @backward_data(%dy: tensor<2x5x8xf16>, %w: tensor<8x3x4xf16>) -> tensor<2x9x4xf16> {
  %0 = ck.conv_bwd_data "nwk,kxc->nwc" %dy, %w strides [2] pad_begin [1] pad_end [1] : tensor<2x5x8xf16>, tensor<8x3x4xf16> -> tensor<2x9x4xf16>
  return %0 : tensor<2x9x4xf16>
}

// CHECK-LABEL: @dynamic
//       CHECK: ck_plan.stride %{{.*}}[0]
//       CHECK: ck_plan.check %{{.*}}, "extents of 'k' must match, but are {} in 'mk' and 8 in 'nk'"
//       CHECK: ck_kernel.matmul #ck_kernel.axes<[m s0, n 4, k 8]>
//  CHECK-SAME:   #ck_kernel.view<[d0 stride s1, d2 stride 1]>
func.func @dynamic(%a: tensor<?x?xf32> {ck.layout = strided<[?, 1]>}, %b: tensor<4x8xf32>) -> tensor<?x4xf32> {
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<?x?xf32>, tensor<4x8xf32> -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @reshapes_are_views
//   CHECK-NOT: ck_plan.alloc
//       CHECK: ck_kernel.matmul
//   CHECK-NOT: ck_kernel.matmul
//       CHECK: return
func.func @reshapes_are_views(%a: tensor<2x3x8xf32> {ck.layout = strided<[30, 10, 1]>}) -> tensor<36xf32> {
  %0 = tensor.collapse_shape %a [[0, 1], [2]] : tensor<2x3x8xf32> into tensor<6x8xf32>
  %1 = ck.gemm "mk,nk->mn" %0, %0 : tensor<6x8xf32>, tensor<6x8xf32> -> tensor<6x6xf32>
  %2 = tensor.collapse_shape %1 [[0, 1]] : tensor<6x6xf32> into tensor<36xf32>
  return %2 : tensor<36xf32>
}

// CHECK-LABEL: @gaps_need_a_copy
//       CHECK: ck_plan.alloc
//       CHECK: ck_kernel.map
//       CHECK: ck_kernel.matmul
func.func @gaps_need_a_copy(%a: tensor<3x8xf32> {ck.layout = strided<[10, 1]>}) -> tensor<f32> {
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<3x8xf32> into tensor<24xf32>
  %1 = ck.gemm "k,k->" %0, %0 : tensor<24xf32>, tensor<24xf32> -> tensor<f32>
  return %1 : tensor<f32>
}
