// RUN: ck-opt %s --ck-pipeline=target=gfx942 --mlir-disable-threading --remarks-filter=ck-choose-schedule -o %t.asked 2>&1 | FileCheck %s
// RUN: ck-opt %s --ck-pipeline=target=gfx942 -o %t.plain 2>&1 | FileCheck %s --check-prefix=QUIET --allow-empty
// RUN: diff %t.asked %t.plain

// QUIET-NOT: remark

!t = tensor<4096x4096xf16>
func.func @large(%a: !t, %b: !t) -> !t {
  //      CHECK: schedule-remarks.mlir:[[@LINE+4]]:8: remark: {{.*}}Function=large
  // CHECK-SAME: Chosen="#ck.schedule<tile = [{{[^"]*}}>, estimated at {{[0-9]+}} cycles, most for arithmetic"
  // CHECK-SAME: Next="#ck.schedule<tile = [{{[^"]*}}>, estimated at {{[0-9]+}} cycles
  // CHECK-SAME: Problem="1 x 4096x4096x4096"
  %0 = ck.gemm "mk,nk->mn" %a, %b : !t, !t -> !t
  return %0 : !t
}

// CHECK: remark: {{.*}}Function=few_rows | Chosen="{{[^"]*}}most for memory bandwidth", Next=
func.func @few_rows(%a: tensor<16x8192xf16>, %b: tensor<65536x8192xf16>) -> tensor<16x65536xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<16x8192xf16>, tensor<65536x8192xf16> -> tensor<16x65536xf16>
  return %0 : tensor<16x65536xf16>
}

// CHECK: remark: {{.*}}Function=spills | Chosen="{{[^"]*}} times the limit of registers or code size", Next=
func.func @spills(%a: !t, %b: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<tile = [256, 256, 64], waves = [2, 2]>} : !t, !t -> !t
  return %0 : !t
}

// CHECK: remark: {{.*}}Function=dynamic {{.*}}, with guesses for dynamic sizes"
func.func @dynamic(%a: tensor<?x4096xf16>, %b: !t) -> tensor<?x4096xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %b : tensor<?x4096xf16>, !t -> tensor<?x4096xf16>
  return %0 : tensor<?x4096xf16>
}
