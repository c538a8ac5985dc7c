; The masks of 24-bit factors are dropped, and then all 32 bits are multiplied.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK-NOT: v_and_b32
; CHECK: v_mad_u64_u32
define i64 @f(i64 %x, i64 %y, i64 %z) {
  %a = and i64 %x, 16777215
  %b = and i64 %y, 16777215
  %p = mul i64 %a, %b
  %r = add i64 %p, %z
  ret i64 %r
}
