// RUN: ck-opt %s | ck-opt --mlir-print-op-generic | ck-opt --mlir-print-local-scope | FileCheck %s

!shared = !ck_wave.shared<64 by 64, f16, buffers 2, fast 1, panel 64, swizzle [0, 0, 0, 0, 0, 0, 0, 16, 32, 64]>

// CHECK-LABEL: @memory
//       CHECK: ck_lane.load %arg0[%arg2 + %arg3] if %arg4 : !ck_plan.buffer<i32>, i32, i32
//       CHECK: ck_lane.store %arg0[%arg2 + %arg3] = %0 {atomic = #ck<fold max>}
//       CHECK: ck_lane.async_copy 16 from %arg0[%arg2 + %arg3] if %arg4 to %arg1[%arg3 + %arg3]
//       CHECK: ck_lane.load_shared ldmatrix %arg1[%arg3]
//       CHECK: ck_lane.store_shared %arg1[%arg3] = %1
func.func @memory(%buffer: !ck_plan.buffer<i32>, %shared: !shared, %base: i64, %i: i32, %on: i1) {
  %0 = ck_lane.load %buffer[%base + %i] if %on : !ck_plan.buffer<i32>, i32, i32
  ck_lane.store %buffer[%base + %i] = %0 {atomic = #ck<fold max>} : !ck_plan.buffer<i32>, i32, i32
  ck_lane.async_copy 16 from %buffer[%base + %i] if %on to %shared[%i + %i] : !ck_plan.buffer<i32>, i32, !shared
  %1 = ck_lane.load_shared ldmatrix %shared[%i] : !shared, vector<4xi32>
  ck_lane.store_shared %shared[%i] = %1 : !shared, vector<4xi32>
  return
}

// CHECK-LABEL: @tensor_load
//  CHECK-SAME: panel 32 + 8>
//       CHECK: ck_lane.tensor_load 16 from %arg0[%arg2] stride %arg2 within %arg3 by %arg3 to %arg1[%arg3] multicast %arg3
!padded = !ck_wave.shared<64 by 64, f16, buffers 2, fast 1, panel 32 + 8>
func.func @tensor_load(%buffer: !ck_plan.buffer<f16>, %shared: !padded, %base: i64, %i: i32) {
  ck_lane.tensor_load 16 from %buffer[%base] stride %base within %i by %i to %shared[%i] multicast %i : !ck_plan.buffer<f16>, !padded
  return
}

// CHECK-LABEL: @compute
//       CHECK: ck_lane.readfirstlane %arg3
//       CHECK: ck_lane.opt_barrier %0 after %arg3
//       CHECK: ck_lane.mma "mma_m16n8k16"(f16, f16) %arg1, %arg1, %arg2
//       CHECK: ck_lane.wgmma "wgmma_k16"(f16, f16) %arg0[%0], %arg0[%1]{{ ?}}(%arg2) {first, last}
//       CHECK: ck_lane.wgmma_wait leaving 0(%3 : vector<8xf32>)
func.func @compute(%shared: !shared, %a: vector<4xi32>, %acc: vector<8xf32>, %i: i32) {
  %0 = ck_lane.readfirstlane %i
  %1 = ck_lane.opt_barrier %0 after %i
  %2 = ck_lane.mma "mma_m16n8k16"(f16, f16) %a, %a, %acc : vector<4xi32>, vector<4xi32>, vector<8xf32>
  %3 = ck_lane.wgmma "wgmma_k16"(f16, f16) %shared[%0], %shared[%1] (%acc) {first, last} : !shared, !shared, vector<8xf32>
  %4 = ck_lane.wgmma_wait leaving 0(%3 : vector<8xf32>)
  return
}
