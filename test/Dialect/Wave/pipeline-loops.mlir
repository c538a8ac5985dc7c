// RUN: ck-opt %s --split-input-file --ck-pipeline-loops --cse --verify-diagnostics | FileCheck %s

!tile = tensor<64x8xf16, #ck_wave.layout<[thread 64:1], [register 8:1], fragment 8>>
!shared = !ck_wave.shared<64 by 8, f16, buffers 2, fast 1, panel 8>
!buffer = !ck_plan.buffer<f16>
#window = #ck_wave.window<m by k, #ck_kernel.axes<[m 64, k 100]>, #ck_kernel.view<[d0 stride 104, d1 stride 1]>, width 8>

// The tile that crosses the end of k comes first, so the loop has no masks.
// CHECK-LABEL: @registers
//       CHECK: ck_wave.load {{.*}} at(%c0_i32, %c96_i32 : i32, i32) in_bounds [true, false]
//       CHECK: ck_wave.store_shared
//  CHECK-NEXT: ck_wave.barrier
//       CHECK: scf.for {{.*}} iter_args(%[[NUMBER:.*]] = %c0_i32,
//       CHECK:   %[[NEXT:.*]] = ck_wave.load {{.*}} in_bounds [true, true]
//       CHECK:   ck_wave.load_shared plain %{{.*}}[%[[NUMBER]], 0]
//       CHECK:   %[[OTHER:.*]] = arith.xori %[[NUMBER]], %c1_i32
//       CHECK:   ck_wave.store_shared %[[NEXT]], %{{.*}}[%[[OTHER]]]
//       CHECK:   ck_wave.barrier
//  CHECK-NEXT:   scf.yield
func.func @registers(%x: !buffer, %n: index, %on: i1) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    %end = arith.constant 100 : i32
    %shared = ck_wave.alloc_shared align 16 : !shared
    scf.for %k = %c0 to %end step %c8 : i32 {
      ck_wave.produce attributes {ahead} {
        %0 = ck_wave.load %x : !buffer if %on through #window[] at(%c0, %k : i32, i32) in_bounds [true, false] : !tile
        ck_wave.store_shared %0, %shared[%c0] : !tile, !shared
      }
      %1 = ck_wave.load_shared plain %shared[%c0, 0] : !shared -> !tile
      ck_wave.store %1, %x : !buffer through #window[] at(%c0, %c0 : i32, i32) in_bounds [true, true] : !tile
    } {ck_wave.pipeline = #ck_wave.pipeline<prefetch = 1, tail_first = true>}
  }
  return
}

// Producers run the same loop, with the copies and without their readers.
// CHECK-LABEL: @producers
//       CHECK: scf.if
//   CHECK-NOT:   ck_wave.async_copy
//       CHECK:     ck_wave.load_shared
//       CHECK:     ck_wave.barrier
//       CHECK: } else {
//       CHECK:   ck_wave.async_copy
//       CHECK:   scf.for
//       CHECK:     ck_wave.async_copy
//   CHECK-NOT:     ck_wave.load_shared
//       CHECK:     ck_wave.async_wait leaving 0 of 1
//  CHECK-NEXT:     ck_wave.barrier
func.func @producers(%x: !buffer, %n: index, %on: i1, %end: i32) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 128 attributes {ck_wave.roles = #ck_wave.roles<consumers = 64>} {
    %c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    %shared = ck_wave.alloc_shared align 16 : !shared
    scf.for %k = %c0 to %end step %c8 : i32 {
      ck_wave.produce attributes {ahead} {
        ck_wave.async_copy lanes %x : !buffer if %on to %shared[%c0] : !shared through #window[] at(%c0, %k : i32, i32) in_bounds [true, false]
            : tensor<64x8xf16, #ck_wave.layout<[thread 64:1], [register 8:1], fragment 8 from 64>>
      }
      %1 = ck_wave.load_shared plain %shared[%c0, 0] : !shared -> !tile
      ck_wave.store %1, %x : !buffer through #window[] at(%c0, %c0 : i32, i32) in_bounds [true, true] : !tile
    } {ck_wave.pipeline = #ck_wave.pipeline<prefetch = 1>}
  }
  return
}

// CHECK-LABEL: @loads_alone
//       CHECK: %[[FIRST:.*]] = ck_wave.load
//       CHECK: scf.for {{.*}} iter_args(%[[TILE:.*]] = %[[FIRST]])
//       CHECK:   %[[NEXT:.*]] = ck_wave.load
//   CHECK-NOT:   ck_wave.barrier
//       CHECK:   ck_wave.store %[[TILE]]
//  CHECK-NEXT:   scf.yield %[[NEXT]]
func.func @loads_alone(%x: !buffer, %y: !buffer, %n: index, %on: i1, %end: i32) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    scf.for %k = %c0 to %end step %c8 : i32 {
      %0 = ck_wave.load %x : !buffer if %on through #window[] at(%c0, %k : i32, i32) in_bounds [true, false] {ahead} : !tile
      ck_wave.store %0, %y : !buffer through #window[] at(%c0, %k : i32, i32) in_bounds [true, false] : !tile
    } {ck_wave.pipeline = #ck_wave.pipeline<prefetch = 1>}
  }
  return
}

// -----

!shared = !ck_wave.shared<64 by 64, f16, buffers 3, fast 1, panel 64, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32, 64]>
!acc = tensor<64x64xf32, #ck_wave.layout<[thread 8:4, register 2:2, thread 4:32], [register 2:1, thread 4:1, register 8:4], fragment 4>>
#window = #ck_wave.window<m by n, #ck_kernel.axes<[m 64, n 64]>, #ck_kernel.view<[d0 stride 64, d1 stride 1]>, width 2>

// A buffer is released while the next step's wgmma runs.
//   CHECK-LABEL: @tma
// CHECK-COUNT-6: ck_wave.mbarrier_init
//         CHECK: ck_wave.set_max_registers 232 {takes}
//         CHECK:   scf.for
//         CHECK:     ck_wave.mbarrier_wait
//         CHECK:     ck_wave.wgmma "
//    CHECK-NEXT:     ck_wave.wgmma_wait leaving 1
//         CHECK:     ck_wave.mbarrier_arrive
//         CHECK:   ck_wave.wgmma_wait leaving 0
//         CHECK: ck_wave.set_max_registers 40
//         CHECK:   scf.for
//         CHECK:     ck_wave.mbarrier_wait
//         CHECK:     ck_wave.tma_load {{.*}} mbarriers
//         CHECK:     ck_wave.mbarrier_arrive
module attributes {ck.target = "sm_90a"} {
  func.func @tma(%map: !ck_plan.tensor_map, %y: !ck_plan.buffer<f32>, %n: index, %on: i1, %end: i32, %zero: f32) {
    ck_plan.kernel when %on grid(%n, %n, %n) threads 256 attributes {
        ck_wave.roles = #ck_wave.roles<consumers = 128, mbarriers = true, consumer_registers = 232, producer_registers = 40>} {
      %c0 = arith.constant 0 : i32
      %c64 = arith.constant 64 : i32
      %shared = ck_wave.alloc_shared align 1024 : !shared
      %zeros = ck_wave.map() : () -> !acc { ck_wave.yield %zero : f32 }
      %sum = scf.for %k = %c0 to %end step %c64 iter_args(%acc = %zeros) -> !acc : i32 {
        ck_wave.produce attributes {ahead} {
          ck_wave.tma_load %map[%k, %c0] to %shared[%c0, 0] {bytes = 8192 : i32} : !shared
        }
        %0 = ck_wave.wgmma "wgmma_k16"(f16, f16) %shared, (%shared) [%c0], %acc {transposed} : !shared, (!shared), !acc
        %1 = ck_wave.wgmma_wait leaving 0(%0 : !acc) -> !acc
        scf.yield %1 : !acc
      } {ck_wave.pipeline = #ck_wave.pipeline<prefetch = 1>}
      ck_wave.store %sum, %y : !ck_plan.buffer<f32> through #window[] at(%c0, %c0 : i32, i32) in_bounds [true, true] : !acc
    }
    return
  }
}

// -----

func.func @ahead_of_nothing(%n: index, %on: i1) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    // expected-error @+1 {{can be 'ahead' only in a loop with a pipeline}}
    ck_wave.produce attributes {ahead} {
    ^bb0:
    }
  }
  return
}
