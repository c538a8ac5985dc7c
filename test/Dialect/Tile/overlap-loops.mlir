// RUN: ck-opt %s --convert-ck-to-contraction --ck-specialize --ck-choose-schedule --convert-contraction-to-tiles \
// RUN:   --convert-tiles-to-lanes --cse --ck-overlap-loops | ck-opt | FileCheck %s

!t = tensor<1024x1024xf16>

// The first reads and loads of a step are made in the step before.
// CHECK-LABEL: @interleave
//       CHECK: ck_tile.barrier
//   CHECK-DAG: ck_tile.lane_load
//   CHECK-DAG: ck_tile.lane_read
//       CHECK: scf.for
//   CHECK-NOT:   ck_tile.lane_read
//       CHECK:   ck_tile.instruction
//       CHECK:   ck_tile.barrier
//       CHECK:   ck_tile.lane_write
//       CHECK:   ck_tile.instruction
//       CHECK:   ck_tile.lane_write
//       CHECK:   ck_tile.barrier
//       CHECK:   ck_tile.lane_read
//       CHECK:   ck_tile.instruction
//       CHECK:   scf.yield
//  CHECK-NEXT: {{[}]$}}
func.func @interleave(%a: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [256, 256, 64], waves = [2, 4], split_k = 1,
       prefetch = 1, overlap = interleave, read_ahead = true>} : !t, !t -> !t
  return %0 : !t
}

// One half of the waves waits before the loop, and the other after it.
// CHECK-LABEL: @ping_pong
//       CHECK: scf.if
//  CHECK-NEXT:   ck_tile.barrier
//       CHECK: scf.for
//       CHECK:   ck_tile.lane_read
//       CHECK:   ck_tile.barrier
//  CHECK-NEXT:   ck_tile.priority 1
//   CHECK-NOT:   ck_tile.lane_
//       CHECK:   ck_tile.priority 0
//  CHECK-NEXT:   ck_tile.barrier
//       CHECK:   scf.yield
//       CHECK: scf.if
//  CHECK-NEXT:   ck_tile.barrier
func.func @ping_pong(%a: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [256, 256, 64], waves = [2, 4], split_k = 1,
       prefetch = 1, overlap = ping_pong>} : !t, !t -> !t
  return %0 : !t
}
