; A maximum of bfloat that meets no NaN cannot be selected.
; RUN: not --crash %llc-amdgpu -mcpu=gfx942 < %s 2>&1 | FileCheck %s

; CHECK: Cannot select
define bfloat @f(bfloat %x, bfloat %y) {
  %r = call nnan bfloat @llvm.maximum.bf16(bfloat %x, bfloat %y)
  ret bfloat %r
}
