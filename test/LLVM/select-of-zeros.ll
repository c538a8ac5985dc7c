; A selection becomes a maximum, which orders zeros. +0 must give -0.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_max_f32{{.*}} 0x80000000
define float @f(float %x) {
  %c = fcmp ogt float %x, -0.0
  %r = select i1 %c, float %x, float -0.0
  ret float %r
}
