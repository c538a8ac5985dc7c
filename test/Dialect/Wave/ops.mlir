// RUN: ck-opt %s | ck-opt --mlir-print-op-generic | ck-opt --mlir-print-local-scope | FileCheck %s

!shared = !ck_wave.shared<64 by 64, f16, buffers 2, fast 1, panel 64, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32, 64]>
!mbarriers = !ck_wave.shared<4 by 1, i64, buffers 1, fast 1, panel 1>
#window = #ck_wave.window<m by k, #ck_kernel.axes<[m 64, k 64]>, #ck_kernel.view<[d0 stride 64, d1 stride 1]>, width 8>
!tile = tensor<64x64xf16, #ck_wave.layout<[thread 16:8, register 4:8], [register 8:1, thread 8:1], fragment 8>>
#accumulator = #ck_wave.layout<[thread 8:4, register 2:2, thread 4:32], [register 2:1, thread 4:1, register 8:4], fragment 4>
!acc = tensor<64x64xf32, #accumulator>

// CHECK-LABEL: @shared_memory
//       CHECK: ck_wave.alloc_shared align 1024 at 2048 :
//       CHECK: ck_wave.async_copy lanes %arg0 : !ck_plan.buffer<f16> if %arg1 to %0[%arg2]
//       CHECK: ck_wave.async_wait leaving 1 of 4
//       CHECK: ck_wave.barrier
//       CHECK: ck_wave.load_shared plain %0[%arg2, 0]
//       CHECK: ck_wave.store_shared %1, %0[%arg2]
func.func @shared_memory(%buffer: !ck_plan.buffer<f16>, %on: i1, %i: i32) {
  %shared = ck_wave.alloc_shared align 1024 at 2048 : !shared
  ck_wave.async_copy lanes %buffer : !ck_plan.buffer<f16> if %on to %shared[%i] : !shared
      through #window[] at(%i, %i : i32, i32) in_bounds [true, true] : !tile
  ck_wave.async_wait leaving 1 of 4
  ck_wave.barrier
  %tile = ck_wave.load_shared plain %shared[%i, 0] : !shared -> !tile
  ck_wave.store_shared %tile, %shared[%i] : !tile, !shared
  return
}

// CHECK-LABEL: @hopper
//       CHECK: ck_wave.set_max_registers 232 {takes}
//       CHECK: ck_wave.mbarrier_init %arg2[%arg3] = 1
//       CHECK: ck_wave.tma_load %arg0[%arg3, %arg3] to %arg1[%arg3, 0] {bytes = 8192 : i32} : {{.*}} mbarriers %arg2
//       CHECK: ck_wave.mbarrier_wait %arg2[%arg3] phase %arg3
//       CHECK: ck_wave.wgmma "wgmma_k16"(f16, f16) %arg1,
//       CHECK: ck_wave.wgmma_wait leaving 0(%0 :
//       CHECK: ck_wave.mbarrier_arrive %arg2[%arg3] if %arg4
//       CHECK: ck_wave.cluster_barrier
//       CHECK: ck_wave.tma_load {{.*}} multicast %arg3 shift %arg3
//       CHECK: ck_wave.mbarrier_arrive %arg2[%arg3] if %arg4 of %arg3
//       CHECK: ck_wave.tma_store %arg1[%arg3] to %arg0[%arg3, %arg3]
//       CHECK: ck_wave.tma_store_wait leaving 1
module attributes {ck.target = "sm_90a"} {
  func.func @hopper(%map: !ck_plan.tensor_map, %shared: !shared, %full: !mbarriers, %i: i32, %on: i1, %acc: !acc) {
    ck_wave.set_max_registers 232 {takes}
    ck_wave.mbarrier_init %full[%i] = 1 : !mbarriers
    ck_wave.tma_load %map[%i, %i] to %shared[%i, 0] {bytes = 8192 : i32} : !shared mbarriers %full : !mbarriers
    ck_wave.mbarrier_wait %full[%i] phase %i : !mbarriers
    %0 = ck_wave.wgmma "wgmma_k16"(f16, f16) %shared, (%shared) [%i], %acc {transposed} : !shared, (!shared), !acc
    %1 = ck_wave.wgmma_wait leaving 0(%0 : !acc) -> !acc
    ck_wave.mbarrier_arrive %full[%i] if %on : !mbarriers
    ck_wave.cluster_barrier
    ck_wave.tma_load %map[%i, %i] to %shared[%i, 0] {bytes = 8192 : i32} : !shared mbarriers %full : !mbarriers multicast %i shift %i
    ck_wave.mbarrier_arrive %full[%i] if %on of %i : !mbarriers
    ck_wave.tma_store %shared[%i] to %map[%i, %i] : !shared
    ck_wave.tma_store_wait leaving 1
    // CHECK: ck_wave.named_barrier %{{.*}} of 256 {arrives}
    ck_wave.named_barrier %i of 256 {arrives}
    return
  }
}

!rows = tensor<64x64xf32, #ck_wave.layout<[thread 8:4, register 2:1, thread 4:32], [register 2:0, thread 4:1, register 8:0], fragment 1>>
!traded = tensor<64x64xf16, #ck_wave.layout<[thread 8:4, register 2:2, thread 4:32], [register 2:1, register 2:4, thread 2:2, thread 2:1, register 4:8], fragment 4>>

// CHECK-LABEL: @across_lanes
//       CHECK: ck_wave.reduce max %arg0 sides [false, true] :
//       CHECK: ck_wave.butterfly_shuffle %arg1 across 1
func.func @across_lanes(%acc: !acc, %halves: tensor<64x64xf16, #accumulator>) {
  %0 = ck_wave.reduce max %acc sides [false, true] : (!acc) -> !rows
  %1 = ck_wave.butterfly_shuffle %halves across 1 : tensor<64x64xf16, #accumulator> -> !traded
  return
}

// CHECK-LABEL: @hints
//       CHECK: ck_wave.sched_barrier
//       CHECK: ck_wave.set_priority 3
//       CHECK: ck_wave.opt_barrier %arg0 after %arg1
func.func @hints(%tile: !tile, %acc: !acc) {
  ck_wave.sched_barrier
  ck_wave.set_priority 3
  %0 = ck_wave.opt_barrier %tile after %acc : !tile, !acc
  return
}
