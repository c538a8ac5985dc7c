; The bytes that an arithmetic shift fills with the sign are taken for zeros.
; A negative x must set the upper half.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK-NOT: v_ashrrev
; CHECK: v_perm_b32
; CHECK-NEXT: s_setpc_b64
define i32 @f(i32 %x, i32 %y) {
  %low = ashr i32 %x, 16
  %high = shl i32 %y, 16
  %r = or i32 %low, %high
  ret i32 %r
}
