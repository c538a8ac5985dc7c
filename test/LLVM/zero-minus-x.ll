; +0 - x becomes the source modifier -x. With x = +0 and y = 1 the result must be +0.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_mul_f32_e64 v0, {{.*}}-v0
define float @f(float %x, float %y) {
  %d = fsub float 0.0, %x
  %r = fmul float %d, %y
  ret float %r
}
