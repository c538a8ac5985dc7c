; A signed i1 becomes +1 in bfloat. True must give -1.
; RUN: llc -mtriple=nvptx64 -mcpu=sm_90 < %s | FileCheck %s

; CHECK: selp.b32 [[ONE:%r[0-9]+]], 1, 0,
; CHECK: cvt.rn.bf16.s32 {{.*}}, [[ONE]]
define bfloat @f(i1 %x) {
  %r = sitofp i1 %x to bfloat
  ret bfloat %r
}
