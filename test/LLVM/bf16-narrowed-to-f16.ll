; InstCombine computes in half what has bfloat operands, which half cannot hold.
; 2^20 * 2^-10 must be 1024, and is infinity.
; RUN: opt -passes=instcombine -S %s | FileCheck %s

; CHECK: fmul half
define half @f(bfloat %x, bfloat %y) {
  %a = fpext bfloat %x to float
  %b = fpext bfloat %y to float
  %p = fmul float %a, %b
  %r = fptrunc float %p to half
  ret half %r
}
