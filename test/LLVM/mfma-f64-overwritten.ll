; On gfx950, an unused part of an f64 MFMA's result is overwritten too soon.
; RUN: %llc-amdgpu -mcpu=gfx950 < %s | FileCheck %s

; The ISA guide asks for 19 wait states before the write.
; CHECK: v_mfma_f64_16x16x4_f64 v[0:7]
; CHECK-NEXT: s_nop 10
; CHECK-NEXT: v_mov_b32_e32 v{{[2-7]}}, 7
define { double, i32 } @f(double %a, double %b) "amdgpu-agpr-alloc"="0" {
  %d = call <4 x double> @llvm.amdgcn.mfma.f64.16x16x4f64(double %a, double %b, <4 x double> zeroinitializer, i32 0, i32 0, i32 0)
  %first = extractelement <4 x double> %d, i32 0
  %pair = insertvalue { double, i32 } { double poison, i32 7 }, double %first, 0
  ret { double, i32 } %pair
}
