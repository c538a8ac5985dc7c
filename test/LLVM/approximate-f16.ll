; Division and the square root of half must round correctly, but become
; instructions that the ISA guides allow to be off by 0.51 or 1 unit.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_rcp_f16
define half @reciprocal(half %x) {
  %r = fdiv half 1.0, %x
  ret half %r
}

; CHECK: v_sqrt_f16
define half @root(half %x) {
  %r = call half @llvm.sqrt.f16(half %x)
  ret half %r
}
