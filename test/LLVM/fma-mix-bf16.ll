; On gfx1250, v_fma_mixlo_bf16 reads the bits of an f16 as an f32.
; RUN: %llc-amdgpu -mcpu=gfx1250 < %s | FileCheck %s

; For 1, 2 and 0 the answer is 2, but this gives 0.
; CHECK-NOT: v_cvt_f32_f16
; CHECK: v_fma_mixlo_bf16 v0, v0, v1, v2{{$}}
define bfloat @f(half %a, float %b, float %c) {
  %wide = fpext half %a to float
  %sum = call float @llvm.fma.f32(float %wide, float %b, float %c)
  %narrow = fptrunc float %sum to bfloat
  ret bfloat %narrow
}
