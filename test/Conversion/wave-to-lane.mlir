// RUN: ck-opt %s --convert-wave-to-lane --cse | ck-opt | FileCheck %s

#layout = #ck_wave.layout<[thread 16:4, register 2:8], [register 8:1, thread 4:1], fragment 8>
!tile = tensor<32x32xf16, #layout>
#plain = #ck_wave.window<m by k, #ck_kernel.axes<[m 32, k 64]>, #ck_kernel.view<[d0 stride 64, d1 stride 1]>, width 8>
#padded = #ck_wave.window<m by k, #ck_kernel.axes<[step 3, m 32, k 32]>, #ck_kernel.view<[d1 + d0 - 1 in 32 stride 32, d2 stride 1]>, width 8>

// CHECK-LABEL: @wide_and_unmasked
//   CHECK-NOT: arith.select
// CHECK-COUNT-2: ck_lane.load {{.*}}, i32, vector<4xi32>
//       CHECK: arith.xori
// CHECK-COUNT-2: ck_lane.store_shared {{.*}}, vector<4xi32>
func.func @wide_and_unmasked(%x: tensor<32x64xf16>, %n: index, %i: i32, %on: i1) {
  %buffer = ck_plan.argument 0 : <f16>
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %shared = ck_wave.alloc_shared align 16 at 0 : !ck_wave.shared<32 by 32, f16, buffers 1, fast 1, panel 32, swizzle [0, 0, 0, 0, 0, 0, 0, 16]>
    %tile = ck_wave.load %buffer : !ck_plan.buffer<f16> if %on through #plain[] at(%i, %i : i32, i32) in_bounds [true, true] : !tile
    ck_wave.store_shared %tile, %shared[%i] : !tile, !ck_wave.shared<32 by 32, f16, buffers 1, fast 1, panel 32, swizzle [0, 0, 0, 0, 0, 0, 0, 16]>
  }
  return
}

// CHECK-LABEL: @padding_is_a_shifted_mask
//  CHECK-SAME:   %[[TAP:[a-z0-9]*]]: i32, %{{[a-z0-9]*}}: i1
// CHECK-COUNT-3: arith.cmpi ult
//       CHECK: %[[BIT:.*]] = arith.shrui %{{.*}}, %[[TAP]]
//       CHECK: %[[SIGN:.*]] = arith.shli %[[BIT]], %c31
//       CHECK: %[[OFFSET:.*]] = arith.ori %{{.*}}, %[[SIGN]]
//       CHECK: ck_lane.load %{{.*}}[%{{.*}} + %[[OFFSET]]]
func.func @padding_is_a_shifted_mask(%x: tensor<32x32xf16>, %n: index, %i: i32, %tap: i32, %on: i1) {
  %buffer = ck_plan.argument 0 : <f16>
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %shared = ck_wave.alloc_shared align 16 at 0 : !ck_wave.shared<32 by 32, f16, buffers 1, fast 1, panel 32>
    %tile = ck_wave.load %buffer : !ck_plan.buffer<f16> if %on through #padded[] at(%tap, %i, %i : i32, i32, i32) in_bounds [true, true] : !tile
    ck_wave.store_shared %tile, %shared[%i] : !tile, !ck_wave.shared<32 by 32, f16, buffers 1, fast 1, panel 32>
  }
  return
}

!rows = tensor<32x32xf32, #ck_wave.layout<[thread 32:1], [register 16:1, thread 2:32], fragment 4>>
!columns = tensor<32x32xf32, #ck_wave.layout<[register 16:1, thread 2:32], [thread 32:1], fragment 4>>
!scratch = !ck_wave.shared<1 by 640, i32, buffers 1, fast 1, panel 640>

// The tile has 4 KiB, so it passes through the scratch memory in two parts.
//   CHECK-LABEL: @conversion_in_parts
// CHECK-COUNT-4: ck_wave.barrier
//     CHECK-NOT: ck_wave.barrier
//         CHECK: return
func.func @conversion_in_parts(%n: index, %on: i1, %x: f32) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %scratch = ck_wave.alloc_shared align 16 : !scratch
    %0 = ck_wave.map() : () -> !rows { ck_wave.yield %x : f32 }
    %1 = ck_wave.convert_layout %0 through %scratch : !scratch : !rows -> !columns
  }
  return
}

// Registers are scanned in order, and then the two lanes of a row trade totals.
//    CHECK-LABEL: @scan
//          CHECK: gpu.shuffle xor
//          CHECK: arith.select
//      CHECK-NOT: ck_wave.barrier
// CHECK-COUNT-16: ck_lane.store
func.func @scan(%n: index, %on: i1, %i: i32, %buffer: !ck_plan.buffer<f32>) {
  ck_plan.kernel when %on grid(%n, %n, %n) threads 64 {
    %0 = ck_wave.load %buffer : !ck_plan.buffer<f32> if %on through #plain[] at(%i, %i : i32, i32) in_bounds [true, true] : !rows
    %1 = ck_wave.scan sum %0 : !rows
    %2 = ck_wave.transpose %1 : !rows -> !columns
    ck_wave.store %2, %buffer : !ck_plan.buffer<f32> through #plain[] at(%i, %i : i32, i32) in_bounds [true, true] : !columns
  }
  return
}
