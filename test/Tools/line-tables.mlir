// RUN: ck-opt %s --ck-pipeline=target=gfx942 --mlir-print-debuginfo -o %t.mlir
// RUN: ck-translate %t.mlir --mlir-to-asm --line-tables | FileCheck %s
// RUN: ck-translate %t.mlir --mlir-to-asm | FileCheck %s --check-prefix=PLAIN
// RUN: ck-opt %s --ck-pipeline=target=sm_80 --mlir-print-debuginfo | ck-translate --mlir-to-ptx --line-tables | FileCheck %s --check-prefix=PTX

// PTX: .target sm_80{{$}}
// PLAIN-NOT: .loc
// PLAIN-NOT: .debug_line

!t = tensor<64x64xf16>
!sum = tensor<64x64xf32>
func.func @f(%a: !t, %b: !t) -> !sum {
  // CHECK: .loc {{.*}}line-tables.mlir:[[@LINE+3]]:8
  // CHECK: v_mfma
  // PTX: .loc {{[0-9]+}} [[@LINE+1]] 8
  %0 = ck.gemm "mk,nk->mn" %a, %b : !t, !t -> !sum
  // CHECK: .loc {{.*}}line-tables.mlir:[[@LINE+1]]:8
  %1 = ck.activation gelu %0 : !sum
  return %1 : !sum
}
