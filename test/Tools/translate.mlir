// RUN: ck-opt %s --ck-pipeline=target=gfx90a:xnack- -o %t.mlir
// RUN: ck-translate --mlir-to-llvmir %t.mlir | FileCheck %s --check-prefix=LLVM
// RUN: ck-translate --mlir-to-asm %t.mlir | FileCheck %s --check-prefix=ASM
// RUN: ck-translate --mlir-to-hsaco %t.mlir -o %t.hsaco
// RUN: llvm-readelf --file-header --dyn-syms --string-dump=.ck.plan %t.hsaco | FileCheck %s --check-prefix=ELF
// RUN: ck-translate --mlir-to-hsaco %t.mlir | cmp - %t.hsaco
// RUN: not ck-translate --mlir-to-hsaco %s 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not ck-opt %t.mlir --ck-pipeline=target=gfx1100 2>&1 | FileCheck %s --check-prefix=LATE

// LATE: error: this program is lowered for gfx90a, and cannot go on for gfx1100

// LLVM: define amdgpu_kernel void @f_0(
// LLVM-NOT: __ocml

// ASM: .amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"
// ASM: .amdhsa_code_object_version 5
// ASM: v_mfma_f32_16x16x4f32
// ASM-NOT: hidden_

// ELF: Type: DYN
// ELF-DAG: f_0.kd
// ELF-DAG: ck.constant.0
// ELF: "name":"f"
// ELF-SAME: "target":"gfx90a:xnack-","version":1}

// EARLY: translate.mlir:{{.*}} error: 'ck.gemm' op is not part of a launch plan; run '--ck-pipeline'
func.func @f(%a: tensor<16x2xf32>) -> tensor<16x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %0 = ck.gemm "mk,nk->mn" %a, %w : tensor<16x2xf32>, tensor<2x2xf32> -> tensor<16x2xf32>
  %1 = ck.activation tanh %0 : tensor<16x2xf32>
  return %1 : tensor<16x2xf32>
}
