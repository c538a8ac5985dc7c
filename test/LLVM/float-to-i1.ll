; A float becomes an i1 by a comparison, without truncation. 1.5 must give 1.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s --check-prefix=AMD
; RUN: llc -mtriple=nvptx64 -mcpu=sm_80 < %s | FileCheck %s --check-prefix=PTX

; AMD: v_cmp_eq_f32{{.*}} 1.0,
; PTX: setp.eq.b32 {{.*}}, 0;
define i1 @f(float %x) {
  %r = fptoui float %x to i1
  ret i1 %r
}
