// RUN: ck-opt %s --split-input-file --convert-ck-to-kernel | FileCheck %s
// RUN: ck-opt %s --split-input-file --ck-pipeline=target=sm_90a -o /dev/null --mlir-disable-threading \
// RUN:   --mlir-print-ir-after=ck-pipeline-loops 2>&1 | FileCheck %s --check-prefix=HOPPER

!x = tensor<1024x64xf16>

// CHECK-LABEL: @forward
//       CHECK: ck_kernel.tiles
//       CHECK:   scf.for
//       CHECK:     ck_tile.mma
//       CHECK:     scf.if
//       CHECK:     ck_tile.reduce quiet max
//       CHECK:     ck_tile.mma
//       CHECK:   ck_tile.store
//   CHECK-NOT: ck_kernel.tiles

// A warpgroup starts this step's scores and the last step's values in its turn,
// and waits for the scores alone.
// HOPPER-LABEL: @forward
//       HOPPER: ck_wave.wgmma {{.*}} {overwrites, transposed}
//       HOPPER: scf.for
//       HOPPER:   ck_wave.named_barrier %{{.*}} of 256{{$}}
//       HOPPER:   ck_wave.wgmma {{.*}} {overwrites, transposed}
//       HOPPER:   ck_wave.wgmma {{.*}}, (tensor<128x16xf16
//       HOPPER:   ck_wave.named_barrier %{{.*}} of 256 {arrives}
//       HOPPER:   ck_wave.wgmma_wait leaving 1
//       HOPPER:   ck_wave.reduce max
//       HOPPER:   ck_wave.wgmma_wait leaving 0
//       HOPPER: ck_wave.tma_store
module attributes {ck.target = "sm_90a"} {
  func.func @forward(%x: !x) -> !x {
    %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x causal
         {schedule = #ck.schedule<tile = [128, 64, 1], waves = [8, 1], split_k = 1, overlap = ping_pong>}
       : !x, !x, !x -> !x
    return %0 : !x
  }
}

// -----

!x = tensor<4096x128xf16>

// The row sums, the keys' kernel, and a conversion of the queries' gradient.
//   CHECK-LABEL: @backward
//         CHECK: ck_kernel.tiles
//         CHECK: ck_kernel.tiles
// CHECK-COUNT-5:   ck_tile.mma
//         CHECK:   ck_tile.store atomic sum
//         CHECK: ck_kernel.map

// Each query's statistics come through shared memory, and TMA adds its gradient.
// HOPPER-LABEL: @backward
//       HOPPER: ck_wave.load_shared plain
//       HOPPER: ck_wave.tma_store {{.*}} {adds}
//       HOPPER: ck_wave.async_copy lanes
module attributes {ck.target = "sm_90a"} {
  func.func @backward(%x: !x, %lse: tensor<4096xf32>) -> (!x, !x, !x) {
    %0:3 = ck.attention_bwd "qd,kd,kv->qv" %x, %x, %x, %x, %lse, %x
         {schedule = #ck.schedule<tile = [64, 128, 1], waves = [8, 1], atomics = true>}
       : !x, !x, !x, !x, tensor<4096xf32>, !x -> !x, !x, !x
    return %0#0, %0#1, %0#2 : !x, !x, !x
  }
}
