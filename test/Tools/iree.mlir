// RUN: ck-iree --remarks %s 2> %t.remarks | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks
// RUN: not ck-iree --target=gfx1 %s 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: {{.*}}gfx1
// RUN: not ck-iree --target=sm_90a %s 2>&1 | FileCheck %s --check-prefix=VENDOR
// VENDOR: error: dispatches for IREE need an AMD target, but this is sm_90a
// RUN: not ck-iree %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: ck-iree: error: cannot read

// CHECK: "hal.executable.source"
// CHECK: #hal.pipeline.layout<constants = 0, bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>, ordinal = 0 : index, sym_name = "ck_gemm_0_0"
// CHECK: data = dense<"0x7F454C46

// CHECK-LABEL: func @main
// CHECK: %[[OURS:.*]] = call @ck_gemm_0(
// CHECK-NEXT: linalg.reduce {{.*}} ins(%[[OURS]]
// CHECK: linalg.matmul
// CHECK-LABEL: func private @ck_gemm_0
// CHECK: "flow.dispatch"{{.*}}@ck_kernels::@ck_gemm_0_0
!t = tensor<16x16xf32>
!wide = tensor<16x16xf64>
func.func @main(%a: !t, %row: tensor<16xf32>, %wide: !wide) -> (tensor<16xf32>, !wide) {
  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %1 = linalg.exp ins(%0 : !t) outs(%a : !t) -> !t
  // REMARK: iree.mlir:[[@LINE+1]]:8: remark: 'linalg.reduce' is left alone
  %2 = linalg.reduce { arith.addf } ins(%1 : !t) outs(%row : tensor<16xf32>) dimensions = [1]
  // REMARK: iree.mlir:[[@LINE+1]]:8: remark: 'linalg.matmul' is left alone: tensors of f64 are excluded
  %3 = linalg.matmul ins(%wide, %wide : !wide, !wide) outs(%wide : !wide) -> !wide
  return %2, %3 : tensor<16xf32>, !wide
}
