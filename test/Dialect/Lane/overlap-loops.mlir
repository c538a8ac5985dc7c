// RUN: ck-opt %s --convert-ck-to-kernel --ck-specialize --ck-choose-schedule --convert-kernel-to-wave --ck-pipeline-loops \
// RUN:   --ck-allocate-shared-memory --convert-wave-to-lane --cse --ck-overlap-loops | ck-opt | FileCheck %s

!t = tensor<1024x1024xf16>

// The first reads and loads of a step are made in the step before.
// CHECK-LABEL: @interleave
//       CHECK: ck_wave.barrier
//   CHECK-DAG: ck_lane.load
//   CHECK-DAG: ck_lane.load_shared
//       CHECK: scf.for
//   CHECK-NOT:   ck_lane.load_shared
//       CHECK:   ck_lane.mma
//       CHECK:   ck_wave.barrier
//       CHECK:   ck_lane.store_shared
//       CHECK:   ck_lane.mma
//       CHECK:   ck_lane.store_shared
//       CHECK:   ck_wave.barrier
//       CHECK:   ck_lane.load_shared
//       CHECK:   ck_lane.mma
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
//  CHECK-NEXT:   ck_wave.barrier
//       CHECK: scf.for
//       CHECK:   ck_lane.load_shared
//       CHECK:   ck_wave.barrier
//  CHECK-NEXT:   ck_wave.set_priority 1
//   CHECK-NOT:   ck_lane.{{load|store}}
//       CHECK:   ck_wave.set_priority 0
//  CHECK-NEXT:   ck_wave.barrier
//       CHECK:   scf.yield
//       CHECK: scf.if
//  CHECK-NEXT:   ck_wave.barrier
func.func @ping_pong(%a: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [256, 256, 64], waves = [2, 4], split_k = 1,
       prefetch = 1, overlap = ping_pong>} : !t, !t -> !t
  return %0 : !t
}
