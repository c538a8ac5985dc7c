// RUN: ck-opt %s --ck-pipeline=target=sm_90a --mlir-print-debuginfo | ck-translate --mlir-to-ptx | FileCheck %s

!a = tensor<4096x512xbf16>
!c = tensor<4096x4096xbf16>

// Both results leave by TMA. No element takes a branch or the slow conversion.
// CHECK-LABEL: .entry two_results_0(
//  CHECK-COUNT-4: .param .align 64 .b8
//   CHECK-NOT:   {{st.global|cvt.rn.bf16.f32|div.rn|sqrt.rn}}
//       CHECK:   rsqrt.approx.f32
//   CHECK-NOT:   {{st.global|cvt.rn.bf16.f32|div.rn|sqrt.rn}}
// CHECK-LABEL: .entry two_results_1(
func.func @two_results(%a: !a, %b: !a) -> (!c, !c) {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<tile = [128, 128, 64], waves = [8, 1], buffers = 3>} : !a, !a -> !c
  %1 = ck.map "mn->mn" %0 : !c -> !c {
  ^bb0(%element: bf16):
    %one = arith.constant 1.0 : f32
    %x = arith.extf %element : bf16 to f32
    %power = math.exp %x : f32
    %sum = arith.addf %one, %power : f32
    %gate = arith.divf %one, %sum : f32
    %root = math.rsqrt %gate : f32
    %y = arith.truncf %root : f32 to bf16
    ck.yield %y : bf16
  }
  return %0, %1 : !c, !c
}

// Its warpgroups meet at named barriers, which must parse with their locations.
// CHECK-LABEL: .entry attention_0(
//       CHECK:   bar.sync
!q = tensor<32x4096x128xbf16>
func.func @attention(%q: !q, %k: !q, %v: !q) -> !q {
  %0 = ck.attention "hqd,hkd,hkv->hqv" %q, %k, %v : !q, !q, !q -> !q
  return %0 : !q
}
