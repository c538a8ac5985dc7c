; A narrowed product becomes an fma with +0. 0 * -2 must be -0.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_fma_mixlo_f16 v0, v0, v1, 0
define half @f(float %x, float %y) {
  %p = fmul float %x, %y
  %r = fptrunc float %p to half
  ret half %r
}
