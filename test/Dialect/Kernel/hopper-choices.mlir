// RUN: ck-opt %s --ck-set-target=target=sm_90a --ck-fuse-epilogues --ck-fuse-tiles | FileCheck %s --check-prefix=FUSED
// RUN: ck-opt %s --ck-set-target=target=sm_90a --ck-fuse-epilogues --convert-ck-to-kernel --ck-specialize --ck-choose-schedule | FileCheck %s

!table = tensor<4096x2048xbf16>

// FUSED-LABEL: @few_gathered_rows
//  FUSED-NEXT: ck_kernel.tile_fusion
//  FUSED-NEXT:   ck.gather
//  FUSED-NEXT:   ck.gemm
func.func @few_gathered_rows(%x: !table, %ids: tensor<64xi32>, %w: !table) -> tensor<64x4096xbf16> {
  %0 = ck.gather "vk,m->mk" %x, %ids : !table, tensor<64xi32> -> tensor<64x2048xbf16>
  %1 = ck.gemm "mk,nk->mn" %0, %w : tensor<64x2048xbf16>, !table -> tensor<64x4096xbf16>
  return %1 : tensor<64x4096xbf16>
}

// A step of 8 along the last summed letter would waste most of each MMA.
// FUSED-LABEL: @short_last_letter
//   FUSED-NOT: tile_fusion
!split = tensor<256x32x8xbf16>
!square = tensor<256x256xbf16>
func.func @short_last_letter(%x: !split, %v: !split, %w: !split) -> (!square, !square) {
  %0 = ck.gemm "mgk,ngk->mn" %x, %v : !split, !split -> !square
  %1 = ck.gemm "mgk,ngk->mn" %x, %w : !split, !split -> !square
  return %0, %1 : !square, !square
}

// A group has 16 rows on average, and not all 2,048.
// CHECK-LABEL: @stacked_groups
//       CHECK: ck_kernel.matmul {{.*}}<tile = [{{16|32|64}},
//       CHECK: ck_kernel.matmul
func.func @stacked_groups(%x: tensor<2048x768xbf16>, %w: tensor<128x2048x768xbf16>, %sizes: tensor<128xi32>) -> tensor<2048x2048xbf16> {
  %0 = ck.gemm "mk,gnk->mn" %x, %w groups("m", %sizes : tensor<128xi32>) : tensor<2048x768xbf16>, tensor<128x2048x768xbf16> -> tensor<2048x2048xbf16>
  return %0 : tensor<2048x2048xbf16>
}

// There are rows enough, but each would read a quarter of its sectors.
// CHECK-LABEL: @groups_of_4_channels
//       CHECK: ck_kernel.reduce #ck_kernel.axes<[{{.*}}split
!image = tensor<16x4096x32x4xbf16>
func.func @groups_of_4_channels(%x: !image) -> !image {
  %0 = ck.norm "npgc->npgc" over "pc" %x : !image -> !image
  return %0 : !image
}
