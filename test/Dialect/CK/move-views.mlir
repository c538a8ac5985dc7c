// RUN: ck-opt %s --ck-fuse-epilogues | FileCheck %s

!x = tensor<256x64xf16>
!half = tensor<256x128xf16>

// CHECK-LABEL: @only_a_slice_is_read
//       CHECK: %[[W:.*]] = tensor.extract_slice %arg1[128, 0] [128, 64]
//       CHECK: ck.gemm "mk,nk->mn" %arg0, %[[W]]
//  CHECK-NEXT: return
func.func @only_a_slice_is_read(%x: !x, %w: !x) -> !half {
  %0 = ck.gemm "mk,nk->mn" %x, %w : !x, !x -> tensor<256x256xf16>
  %1 = tensor.extract_slice %0[0, 128] [256, 128] [1, 1] : tensor<256x256xf16> to !half
  return %1 : !half
}

// CHECK-LABEL: @slices_meet
// CHECK-COUNT-2: ck.gemm
func.func @slices_meet(%x: !x, %w: !x) -> !half {
  %0 = ck.gemm "mk,nk->mn" %x, %w : !x, !x -> tensor<256x256xf16>
  %1 = tensor.extract_slice %0[0, 0] [256, 128] [1, 1] : tensor<256x256xf16> to !half
  %2 = tensor.extract_slice %0[0, 128] [256, 128] [1, 1] : tensor<256x256xf16> to !half
  %3 = arith.mulf %1, %2 : !half
  return %3 : !half
}

// CHECK-LABEL: @slices_part
//       CHECK: ck.gemm "mk,nk->mn" %arg0, %arg1
//   CHECK-NOT: ck.gemm
func.func @slices_part(%x: !x, %w: !x) -> (!half, !half) {
  %0 = ck.gemm "mk,nk->mn" %x, %w : !x, !x -> tensor<256x256xf16>
  %1 = tensor.extract_slice %0[0, 0] [256, 128] [1, 1] : tensor<256x256xf16> to !half
  %2 = tensor.extract_slice %0[0, 128] [256, 128] [1, 1] : tensor<256x256xf16> to !half
  return %1, %2 : !half, !half
}

// CHECK-LABEL: @heads
//       CHECK: ck.gemm "mk,nAk->nmA"
//   CHECK-NOT: ck.map
func.func @heads(%x: !x, %w: !x) -> tensor<4x256x64xf16> {
  %0 = ck.gemm "mk,nk->mn" %x, %w : !x, !x -> tensor<256x256xf16>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [256, 4, 64] : tensor<256x256xf16> into tensor<256x4x64xf16>
  %2 = ck.map "thd->htd" %1 : tensor<256x4x64xf16> -> tensor<4x256x64xf16> { ^bb0(%e: f16): ck.yield %e : f16 }
  return %2 : tensor<4x256x64xf16>
}

// CHECK-LABEL: @insertions
//  CHECK-NEXT: tensor.concat dim(1) %arg0, %arg1
func.func @insertions(%a: !x, %b: !x) -> !half {
  %empty = tensor.empty() : !half
  %0 = tensor.insert_slice %a into %empty[0, 0] [256, 64] [1, 1] : !x into !half
  %1 = tensor.insert_slice %b into %0[0, 64] [256, 64] [1, 1] : !x into !half
  return %1 : !half
}

// Rotary embedding, as models spell it.
// CHECK-LABEL: @rotate_half
//   CHECK-NOT: ck.map
//       CHECK: %[[Y:.*]]:2 = ck.reduce
//       CHECK: tensor.concat dim(1) %[[Y]]#0, %[[Y]]#1
func.func @rotate_half(%x: !half, %cos: !half, %sin: !half) -> !half {
  %0 = tensor.extract_slice %x[0, 0] [256, 64] [1, 1] : !half to !x
  %1 = tensor.extract_slice %x[0, 64] [256, 64] [1, 1] : !half to !x
  %2 = arith.negf %1 : !x
  %3 = tensor.concat dim(1) %2, %0 : (!x, !x) -> !half
  %4 = arith.mulf %x, %cos : !half
  %5 = arith.mulf %3, %sin : !half
  %6 = arith.addf %4, %5 : !half
  return %6 : !half
}

// CHECK-LABEL: @zeros_around_an_image
//  CHECK-NEXT: ck.conv "nwc,kxc->nwk" %arg0, %arg1 pad_begin [1] pad_end [2]
func.func @zeros_around_an_image(%x: tensor<1x8x4xf16>, %w: tensor<4x3x4xf16>) -> tensor<1x9x4xf16> {
  %zero = arith.constant 0.0 : f16
  %0 = tensor.pad %x low[0, 1, 0] high[0, 2, 0] {
  ^bb0(%n: index, %i: index, %c: index):
    tensor.yield %zero : f16
  } : tensor<1x8x4xf16> to tensor<1x11x4xf16>
  %1 = ck.conv "nwc,kxc->nwk" %0, %w : tensor<1x11x4xf16>, tensor<4x3x4xf16> -> tensor<1x9x4xf16>
  return %1 : tensor<1x9x4xf16>
}

// CHECK-LABEL: @reader_widens
//       CHECK: ck.gemm {{.*}} -> tensor<256x256xf16>
//       CHECK: ck.reduce
//  CHECK-NEXT: ^bb0(%{{.*}}: f16)
func.func @reader_widens(%x: !x) -> tensor<256x256xf32> {
  %0 = ck.gemm "mk,nk->mn" %x, %x : !x, !x -> tensor<256x256xf16>
  %1 = arith.extf %0 : tensor<256x256xf16> to tensor<256x256xf32>
  %2 = ck.softmax "mn->mn" over "n" %1 : tensor<256x256xf32> -> tensor<256x256xf32>
  return %2 : tensor<256x256xf32>
}
