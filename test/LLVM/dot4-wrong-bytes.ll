; A sum of products of bytes becomes a dot product of other bytes.
; RUN: %llc-amdgpu -mcpu=gfx1030 < %s | FileCheck %s

; CHECK: v_dot4_u32_u8
define <2 x i8> @f(i16 inreg %x, i16 %y, i16 inreg %z) {
  %a = lshr i16 %x, 8
  %b = lshr i16 %y, 8
  %c = lshr i16 %z, 8
  %product = mul i16 %b, %a
  %shifted = lshr i16 %product, 8
  %high = trunc i16 %shifted to i8
  %byte = trunc i16 %c to i8
  %factor = add i8 %byte, 1
  %sum = mul i8 %factor, %high
  %r = insertelement <2 x i8> zeroinitializer, i8 %sum, i64 1
  ret <2 x i8> %r
}
