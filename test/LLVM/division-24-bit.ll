; Short integers are divided as floats.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; The quotient can be too large, which is never corrected. 16769024 % 7 must be 6.
; CHECK-LABEL: too_large:
; CHECK: v_trunc_f32
define i32 @too_large(i32 %x, i32 %y) {
  %a = and i32 %x, 16777215
  %b = and i32 %y, 255
  %r = urem i32 %a, %b
  ret i32 %r
}

; The quotient is cut to the operands' width. -128 / -1 must be 128.
; CHECK-LABEL: cut:
; CHECK: v_bfe_i32 v0, v0, 0, 8
; CHECK-NEXT: s_setpc_b64
define i32 @cut(i32 %x, i32 %y) {
  %a = ashr i32 %x, 24
  %b = ashr i32 %y, 24
  %r = sdiv i32 %a, %b
  ret i32 %r
}
