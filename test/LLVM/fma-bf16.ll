; An fma of bfloat is rounded to float first. 3 * 87 + 2^-20 must be 262, and is 260.
; RUN: %llc-amdgpu -mcpu=gfx950 < %s | FileCheck %s

; CHECK: v_fmac_f32
; CHECK-NEXT: v_cvt_pk_bf16_f32
define bfloat @f(bfloat %x, bfloat %y, bfloat %z) {
  %r = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %y, bfloat %z)
  ret bfloat %r
}
