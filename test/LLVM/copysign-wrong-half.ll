; The sign of a uniform float is taken from its lower half. -1 must give -0.
; RUN: %llc-amdgpu -mcpu=gfx1100 < %s | FileCheck %s

; CHECK: buffer_load_b32 v0,
; CHECK-NOT: v_lshrrev
; CHECK: v_and_b16 v0.l, 0x8000, v0.l
define half @f(ptr addrspace(8) inreg %buffer) {
  %x = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  %sign = fptrunc float %x to half
  %r = call half @llvm.copysign.f16(half 0.0, half %sign)
  ret half %r
}
