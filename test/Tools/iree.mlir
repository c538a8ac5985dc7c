// RUN: ck-iree --remarks %s 2> %t.remarks | mlir-opt --allow-unregistered-dialect | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks
// RUN: ck-iree --programs %s | FileCheck %s --check-prefix=PROGRAM
// RUN: not ck-iree --target=gfx1 %s 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: {{.*}}gfx1
// RUN: not ck-iree --target=sm_90a %s 2>&1 | FileCheck %s --check-prefix=VENDOR
// VENDOR: error: dispatches for IREE need an AMD target, but this is sm_90a
// RUN: not ck-iree %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: ck-iree: error: cannot read
// RUN: not ck-iree %s -o %t.vmfb --iree-compile=%t.missing 2>&1 | FileCheck %s --check-prefix=COMPILER
// COMPILER: error: cannot find {{.*}}; install IREE, or give --iree-compile
// RUN: not ck-iree %s -- --iree-opt-level=O3 2>&1 | FileCheck %s --check-prefix=FLAG
// FLAG: error: --iree-opt-level=O3 is for iree-compile, which runs only with -o FILE.vmfb
// RUN: not ck-iree %s -o %t.vmfb -- --iree-input-demote-f32-to-f16 2>&1 | FileCheck %s --check-prefix=DEMOTE
// DEMOTE: error: {{.*}} would change the tensors that our kernels get
// RUN: not ck-iree %s -o %t.vmfb -- --iree-rocm-target=gfx1100 2>&1 | FileCheck %s --check-prefix=CHIP
// CHIP: error: --iree-rocm-target=gfx1100 needs --target with the same chip

// CHECK: "hal.executable.source"
// CHECK: #hal.pipeline.layout<constants = 0, bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>, ordinal = 0 : index, sym_name = "ck_program_0_0"
// CHECK: data = dense<"0x7F454C46

// CHECK-LABEL: func @main
// CHECK-DAG: call @ck_program_0(
// CHECK-DAG: linalg.matmul {{.*}}f64
// CHECK-LABEL: func private @ck_program_0
// CHECK: "flow.dispatch"{{.*}}@ck_kernels::@ck_program_0_0

// PROGRAM: func @ck_program_0
// PROGRAM: ck.gemm
// PROGRAM: ck.reduce
// PROGRAM-NOT: f64
!t = tensor<16x16xf32>
!row = tensor<16xf32>
!wide = tensor<16x16xf64>
func.func @main(%a: !t, %row: !row, %wide: !wide) -> (!row, !row, !wide) {
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %1 = linalg.exp ins(%0 : !t) outs(%a : !t) -> !t
  %2 = linalg.reduce { arith.addf } ins(%1 : !t) outs(%row : !row) dimensions = [1]
  // REMARK-DAG: iree.mlir:[[@LINE+1]]:8: remark: 'linalg.reduce' is left to IREE: no fold combines values as it does
  %3 = linalg.reduce { arith.subf } ins(%a : !t) outs(%row : !row) dimensions = [1]
  // REMARK-DAG: iree.mlir:[[@LINE+1]]:8: remark: 'linalg.matmul' is left to IREE: IREE turns tensors of f64 into f32
  %4 = linalg.matmul ins(%wide, %wide : !wide, !wide) outs(%wide : !wide) -> !wide
  return %2, %3, %4 : !row, !row, !wide
}
