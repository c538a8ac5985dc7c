// RUN: ck-opt %s --convert-wave-to-lane --cse | FileCheck %s --check-prefix=LANE
// RUN: ck-opt %s --convert-wave-to-lane --ck-outline-kernels --convert-lane-to-nvvm | FileCheck %s --check-prefix=NVVM

!shared = !ck_wave.shared<64 by 32, f16, buffers 2, fast 1, panel 32, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32]>
!mbarriers = !ck_wave.shared<4 by 1, i64, buffers 1, fast 1, panel 1>
!acc = tensor<64x64xf32, #ck_wave.layout<[thread 8:4, register 2:2, thread 4:32], [register 2:1, thread 4:1, register 8:4], fragment 4>>

// LANE: ck_lane.wgmma "wgmma_k16"{{.*}} {first, overwrites}
// LANE: ck_lane.wgmma "wgmma_k16"{{.*}} {last}
// LANE: ck_lane.wgmma_wait leaving 0

//         NVVM: nvvm.mbarrier.init
//         NVVM: nvvm.fence.proxy
//         NVVM: "llvm.nvvm.barrier.cta.sync.aligned.count"
//         NVVM: nvvm.griddepcontrol wait
//         NVVM: nvvm.mbarrier.expect_tx
//         NVVM: nvvm.cp.async.bulk.tensor.shared.cluster.global
//         NVVM: nvvm.mbarrier.arrive
//         NVVM: nvvm.mbarrier.try_wait
//         NVVM: nvvm.wgmma.fence.aligned
// NVVM-COUNT-2: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16
//         NVVM: nvvm.wgmma.commit.group.sync.aligned
//         NVVM: wgmma.wait_group.sync.aligned 0
//         NVVM: nvvm.fence.proxy
//         NVVM: nvvm.elect.sync
//         NVVM: nvvm.cp.async.bulk.tensor.global.shared.cta
//         NVVM: nvvm.cp.async.bulk.commit.group
//         NVVM: nvvm.cp.async.bulk.wait_group 0 {read}
//         NVVM: mapa.shared::cluster
//         NVVM: nvvm.cluster.arrive
//         NVVM: nvvm.cluster.wait
module attributes {ck.target = "sm_90a"} {
  func.func @step(%map: !ck_plan.tensor_map, %n: index, %on: i1, %i: i32, %zero: f32) {
    ck_plan.kernel when %on grid(%n, %n, %n) threads 128 {
      %shared = ck_wave.alloc_shared align 1024 at 0 : !shared
      %full = ck_wave.alloc_shared align 16 at 8192 : !mbarriers
      ck_wave.mbarrier_init %full[%i] = 1 : !mbarriers
      ck_wave.barrier {threads = 128 : i32}
      ck_wave.tma_load %map[%i, %i] to %shared[%i, 0] {bytes = 4096 : i32} : !shared mbarriers %full : !mbarriers
      ck_wave.mbarrier_arrive %full[%i] if %on : !mbarriers
      ck_wave.mbarrier_wait %full[%i] phase %i : !mbarriers
      %acc = ck_wave.map() : () -> !acc { ck_wave.yield %zero : f32 }
      %0 = ck_wave.wgmma "wgmma_k16"(f16, f16) %shared, (%shared) [%i], %acc {overwrites, transposed} : !shared, (!shared), !acc
      %1 = ck_wave.wgmma_wait leaving 0(%0 : !acc) -> !acc
      ck_wave.tma_store %shared[%i] to %map[%i, %i] : !shared
      ck_wave.tma_store_wait leaving 0
      ck_wave.mbarrier_arrive %full[%i] if %on of %i : !mbarriers
      ck_wave.cluster_barrier
    }
    return
  }
}
