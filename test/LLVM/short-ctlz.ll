; A count of leading zeros that is -1 for 0 becomes v_ffbh_u32, also for a short
; integer. 16 must give 11, and gives 27.
; RUN: %llc-amdgpu -mcpu=gfx942 < %s | FileCheck %s

; CHECK: v_ffbh_u32
; CHECK-NEXT: s_setpc_b64
define i16 @f(i16 %x) {
  %zero = icmp eq i16 %x, 0
  %count = call i16 @llvm.ctlz.i16(i16 %x, i1 true)
  %r = select i1 %zero, i16 -1, i16 %count
  ret i16 %r
}
