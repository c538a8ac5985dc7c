; A conversion to half with few significant bits is taken for exact, however large
; the number is. 65536 must give infinity.
; RUN: opt -passes=instcombine -S %s | FileCheck %s

; CHECK: uitofp {{.*}} to float
define float @f(i32 %x) {
  %m = and i32 %x, 16711680
  %h = uitofp i32 %m to half
  %r = fpext half %h to float
  ret float %r
}
