; An addition of 0 with carry absorbs the addition before it, and gives out that
; one's carry too. x = 0 never carries.
; RUN: %llc-amdgpu -mcpu=gfx908 < %s | FileCheck %s

; CHECK: v_addc_co_u32_e32 v0, vcc, v{{[0-9]+}}, v{{[0-9]+}}, vcc
define i1 @f(i32 %x, i64 %y, i64 %z) {
  %short = zext i32 %x to i64
  %product = mul i64 %y, %z
  %sum = call {i64, i1} @llvm.uadd.with.overflow.i64(i64 %short, i64 %product)
  %carry = extractvalue {i64, i1} %sum, 1
  ret i1 %carry
}
