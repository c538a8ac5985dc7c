// RUN: ck-opt %s --convert-ck-to-kernel --ck-specialize --ck-choose-schedule --convert-kernel-to-wave --ck-pipeline-loops --cse | ck-opt | FileCheck %s

// The tile that crosses the end of k is loaded first, so the loop has no masks.
// CHECK-LABEL: @pipeline
//       CHECK: ck_plan.kernel when %true grid(%c16, %c1, %c1) threads 256
// CHECK-COUNT-2: ck_wave.alloc_shared {{.*}} !ck_wave.shared<64 by 64, f16, buffers 1, fast 1, panel 64, swizzle [
// CHECK-COUNT-2: ck_wave.load %{{.*}} in_bounds [true, false]
// CHECK-COUNT-2: ck_wave.store_shared
//       CHECK:   ck_wave.barrier
//       CHECK:   scf.for
// CHECK-COUNT-2:   ck_wave.load %{{.*}} in_bounds [true, true]
// CHECK-COUNT-2:   ck_wave.load_shared plain %{{.*}}, 0]
//       CHECK:     ck_wave.mma "mfma_f32_16x16x16_f16"(f16, f16) {{.*}} {transposed}
// CHECK-COUNT-2:   ck_wave.load_shared plain %{{.*}}, 32]
//       CHECK:     ck_wave.barrier
// CHECK-COUNT-2:   ck_wave.store_shared
//       CHECK:     ck_wave.mma
//       CHECK:     ck_wave.barrier
//       CHECK:     scf.yield
//       CHECK:   ck_wave.store %
func.func @pipeline(%a: tensor<256x1001xf16>, %b: tensor<256x1001xf16>) -> tensor<256x256xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<tile = [64, 64, 64], waves = [2, 2], split_k = 1, prefetch = 1, buffers = 1, loaders = 0>}
       : tensor<256x1001xf16>, tensor<256x1001xf16> -> tensor<256x256xf16>
  return %0 : tensor<256x256xf16>
}

// Loaders and the other waves run the same loop, and meet at the same barriers.
// CHECK-LABEL: @loaders
//       CHECK: threads 384
//       CHECK: scf.if
//   CHECK-NOT:   ck_wave.load %
//       CHECK:   scf.for
//   CHECK-NOT:     ck_wave.load %
//       CHECK:     ck_wave.mma
//       CHECK:     ck_wave.barrier
//       CHECK:   ck_wave.store %
//       CHECK: } else {
//       CHECK:   scf.for
//   CHECK-NOT:     ck_wave.mma
//       CHECK:     ck_wave.store_shared
//   CHECK-NOT:     ck_wave.mma
//       CHECK:     ck_wave.barrier
func.func @loaders(%a: tensor<256x1024xf16>) -> tensor<256x256xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [64, 64, 64], waves = [2, 2], split_k = 1, prefetch = 1, buffers = 2, loaders = 2>}
       : tensor<256x1024xf16>, tensor<256x1024xf16> -> tensor<256x256xf16>
  return %0 : tensor<256x256xf16>
}

// CHECK-LABEL: @unsigned_keeps_the_8_bit_instruction
//       CHECK: ck_wave.flip_sign
// CHECK-COUNT-2: ck_wave.mma "mfma_i32_16x16x32_i8"(i8, i8)
func.func @unsigned_keeps_the_8_bit_instruction(%a: tensor<16x32xui8>, %b: tensor<16x32xi8>) -> tensor<16x16xi32> {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<loaders = 0>} : tensor<16x32xui8>, tensor<16x32xi8> -> tensor<16x16xi32>
  return %0 : tensor<16x16xi32>
}

// CHECK-LABEL: @elementwise
//   CHECK-NOT: ck_wave.alloc_shared
//       CHECK: ck_wave.load %
//       CHECK: ck_wave.map
//       CHECK: ck_wave.store %
func.func @elementwise(%a: tensor<100x100xf32>) -> tensor<100x100xf32> {
  %0 = math.exp %a : tensor<100x100xf32>
  return %0 : tensor<100x100xf32>
}

// A long row is loaded once, and each stage widens it step by step.
// CHECK-LABEL: @resident_steps
// CHECK-COUNT-5: ck_wave.load %
//   CHECK-NOT: ck_wave.load %
//       CHECK: ck_wave.opt_barrier %{{.*}} after
//   CHECK-NOT: ck_wave.load %
//       CHECK: return
func.func @resident_steps(%x: tensor<512x40960xf16>) -> tensor<512x40960xf16> {
  %y = ck.softmax "mn->mn" over "n" %x : tensor<512x40960xf16> -> tensor<512x40960xf16>
  return %y : tensor<512x40960xf16>
}
