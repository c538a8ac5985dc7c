; A fraction becomes v_fract, which gives NaN for an infinity. 65536 must give 0x3BFF.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_fract_f16
; CHECK-NEXT: s_setpc_b64
define half @f(i32 %n) {
  %real = sitofp i32 %n to half
  %x = call half @llvm.fabs.f16(half %real)
  %whole = call half @llvm.floor.f16(half %x)
  %rest = fsub half %x, %whole
  %r = call half @llvm.minnum.f16(half %rest, half 0xH3BFF)
  ret half %r
}
