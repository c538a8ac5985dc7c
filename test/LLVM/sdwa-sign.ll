; The SDWA peephole misplaces a sign extension.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; The sign must end at bit 15.
; CHECK: v_add_u32_sdwa v0, sext(v0), v1 {{.*}} src0_sel:BYTE_1
define i32 @too_far(i16 %x, i32 %y) {
  %byte = ashr i16 %x, 8
  %wide = zext i16 %byte to i32
  %r = add i32 %wide, %y
  ret i32 %r
}

; An instruction on floats has no such modifier, and reads the byte without its sign.
; CHECK: v_mul_f32_sdwa v0, v0, v1 {{.*}} src0_sel:BYTE_3
define float @lost(i32 %x, float %y) {
  %byte = ashr i32 %x, 24
  %real = bitcast i32 %byte to float
  %r = fmul float %real, %y
  ret float %r
}
