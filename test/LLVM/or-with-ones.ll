; `or` with an upper word of ones gives a word of the other operand, and not -1.
; RUN: %llc-amdgpu -mcpu=gfx1100 < %s | FileCheck %s

; CHECK-NOT: -1
; CHECK: mov_b32{{(_e32)?}} v1, v0
define <4 x i32> @f(i64 inreg %uniform, <4 x i32> %words) {
  %pair = bitcast <4 x i32> %words to <2 x i64>
  %x = extractelement <2 x i64> %pair, i64 0
  %ones = or i64 %uniform, -2
  %joined = or i64 %x, %ones
  %result = insertelement <2 x i64> zeroinitializer, i64 %joined, i64 0
  %r = bitcast <2 x i64> %result to <4 x i32>
  ret <4 x i32> %r
}
