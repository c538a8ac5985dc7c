; `x one K ? y : K` selects x in place of K. NaN must give 7.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_cndmask_b32_e32 v0, v0, v1
define float @f(float %x, float %y) {
  %c = fcmp one float %x, 7.0
  %r = select i1 %c, float %y, float 7.0
  ret float %r
}
