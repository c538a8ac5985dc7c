; A copysign looks through the conversion of its sign, into types that have no pattern.
; RUN: not --crash %llc-amdgpu -mcpu=gfx942 < %s 2>&1 | FileCheck %s

; CHECK: Cannot select{{.*}} fcopysign
define bfloat @f(float %x, half %y) {
  %sign = fpext half %y to float
  %wide = call float @llvm.copysign.f32(float %x, float %sign)
  %r = fptrunc float %wide to bfloat
  ret bfloat %r
}
