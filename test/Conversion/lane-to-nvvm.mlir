// RUN: ck-opt %s --ck-pipeline=target=sm_90a | ck-translate --mlir-to-ptx | FileCheck %s --check-prefix=HOPPER
// RUN: ck-opt %s --ck-pipeline=target=sm_80 | ck-translate --mlir-to-ptx | FileCheck %s --check-prefix=AMPERE

// The first kernel is for aligned buffers, and the second for any others.

//       HOPPER: // ck.plan: {{.*}}"kind":"tensor_map"{{.*}}"dependent":1{{.*}}"shared":{{[0-9]+}}{{.*}}["alignment",0]
// HOPPER-LABEL: .entry gemm_0(
//  HOPPER-NEXT:   .param .align 64 .b8 gemm_0_param_0[128]
//       HOPPER:   mbarrier.init
//       HOPPER:   barrier.sync
//       HOPPER:   griddepcontrol.wait
//   HOPPER-DAG:   mbarrier.try_wait.parity
//   HOPPER-DAG:   cp.async.bulk.tensor.2d
//   HOPPER-DAG:   wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {{.*}}, 1, 1, 1, 0, 1;
//   HOPPER-DAG:   cp.async.bulk.tensor.2d.global.shared
// HOPPER-LABEL: .entry gemm_1(
//   HOPPER-NOT:   .global.v

// AMPERE-LABEL: .entry gemm_0(
//       AMPERE:   cp.async.cg.shared.global
//   AMPERE-DAG:   ldmatrix.sync.aligned.m8n8.x4.shared
//   AMPERE-DAG:   ldmatrix.sync.aligned.m8n8.x4.trans.shared
//   AMPERE-DAG:   mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
//       AMPERE:   st.global.v4.u32
// AMPERE-LABEL: .entry gemm_1(
//   AMPERE-NOT:   cp.async
!t = tensor<4096x4096xf16>
func.func @gemm(%a: !t, %b: !t) -> !t {
  %0 = ck.gemm "mk,kn->mn" %a, %b {schedule = #ck.schedule<tile = [128, 128, 64], waves = [4, 1]>} : !t, !t -> !t
  return %0 : !t
}

// A sigmoid divides without the branch of `div.rn`, and other divisions keep it.
// HOPPER-LABEL: .entry sigmoid_0(
//   HOPPER-NOT:   div.rn
//       HOPPER:   ex2.approx
//   HOPPER-NOT:   div.rn
// HOPPER-LABEL: .entry divide_0(
//       HOPPER:   div.rn.f32
func.func @sigmoid(%x: tensor<64xf32>) -> tensor<64xf32> {
  %0 = ck.activation sigmoid %x : tensor<64xf32>
  return %0 : tensor<64xf32>
}

func.func @divide(%x: tensor<64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %0 = arith.divf %x, %y : tensor<64xf32>
  return %0 : tensor<64xf32>
}
