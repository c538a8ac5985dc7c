; On gfx1250, packed bf16 arithmetic takes the lower half of an inline constant.
; RUN: %llc-amdgpu -mcpu=gfx1250 < %s | FileCheck %s

; By the ISA guide the constant is an f32, so this adds 0 and not 1.
; CHECK: v_pk_add_bf16 v0, v0, 1.0 op_sel_hi:[1,0]{{$}}
define <2 x bfloat> @f(<2 x bfloat> %a) {
  %sum = fadd <2 x bfloat> %a, splat (bfloat 1.0)
  ret <2 x bfloat> %sum
}
