// RUN: ck-opt %s --ck-assign-workspace --cse | FileCheck %s

// The third buffer takes the place of the first, and is the larger of the two.
// CHECK-LABEL: @slots
//       CHECK: ck_plan.workspace %[[ZERO:c0[_0-9]*]] size %c400 : <f32>
//       CHECK: ck_plan.workspace %[[ZERO]] size %c800 : <f64>
//       CHECK: ck_plan.workspace %c1024 size %c100 : <i8>
func.func @slots() {
  %true = arith.constant true
  %n = arith.constant 100 : index
  %a = ck_plan.alloc %n : <f32>
  %b = ck_plan.alloc %n : <i8>
  ck_plan.launch @two when %true grid(%n, %n, %n) threads 64 (%a, %b : !ck_plan.buffer<f32>, !ck_plan.buffer<i8>)
  %c = ck_plan.alloc %n : <f64>
  ck_plan.launch @two when %true grid(%n, %n, %n) threads 64 (%b, %c : !ck_plan.buffer<i8>, !ck_plan.buffer<f64>)
  return
}

func.func private @two(!llvm.ptr, !llvm.ptr)
