; On gfx1250, the four scales of a row go to an SGPR.
; RUN: %llc-amdgpu -mcpu=gfx1250 < %s | FileCheck %s

; By the ISA guide, the lowest byte then serves all four blocks.
; CHECK: v_wmma_scale_f32_16x16x128_f8f6f4 {{.*}}, s0, s0
define <8 x float> @f(<16 x i32> %a, <8 x float> %c, i32 inreg %scales) {
  %d = call <8 x float> @llvm.amdgcn.wmma.scale.f32.16x16x128.f8f6f4.v8f32.v16i32.v16i32(i32 0, <16 x i32> %a, i32 0, <16 x i32> %a, i16 0, <8 x float> %c, i32 0, i32 0, i32 %scales, i32 0, i32 0, i32 %scales, i1 false, i1 false)
  ret <8 x float> %d
}
