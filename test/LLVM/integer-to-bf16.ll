; An integer is rounded to float before bfloat. 2^30 + 2^22 + 1 must be
; 2^30 + 2^23, and is 2^30.
; RUN: %llc-amdgpu -mcpu=gfx950 < %s | FileCheck %s

; CHECK: v_cvt_f32_i32
; CHECK-NEXT: v_cvt_pk_bf16_f32
define bfloat @f(i32 %x) {
  %r = sitofp i32 %x to bfloat
  ret bfloat %r
}
