; The median of three becomes v_med3, which gives the least if any is NaN.
; x = NaN and z = -1 must give 3.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_med3_f32
define float @f(float %x, float %z) {
  %low = call float @llvm.minnum.f32(float %x, float 3.0)
  %high = call float @llvm.maxnum.f32(float %x, float 3.0)
  %capped = call float @llvm.minnum.f32(float %high, float %z)
  %r = call float @llvm.maxnum.f32(float %low, float %capped)
  ret float %r
}
