// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s

// CHECK-LABEL: @buffers
//       CHECK: ck_plan.constant(dense<[1, 2]> : tensor<2xi32>) : <i32>
//       CHECK: ck_plan.workspace %arg0 size %arg0 : <f32>
func.func @buffers(%n: index) {
  %0 = ck_plan.constant(dense<[1, 2]> : tensor<2xi32>) : <i32>
  %1 = ck_plan.workspace %n size %n : <f32>
  return
}

// CHECK-LABEL: @sizes
//       CHECK: ck_plan.stride %0[0] : <f16>
//       CHECK: ck_plan.alignment %0 : <f16>
//       CHECK: ck_plan.compute_units
//       CHECK: ck_plan.gcd %1, %2
//       CHECK: ck_plan.magic %3
//       CHECK: ck_plan.check %arg1, "rows are {} apart"(%1)
func.func @sizes(%x: tensor<?x?xf16>, %holds: i1) {
  %0 = ck_plan.argument 0 : <f16>
  %1 = ck_plan.stride %0[0] : <f16>
  %2 = ck_plan.alignment %0 : <f16>
  %3 = ck_plan.compute_units
  %4 = ck_plan.gcd %1, %2
  %multiplier, %shift = ck_plan.magic %3
  ck_plan.check %holds, "rows are {} apart"(%1)
  return
}

// CHECK-LABEL: @tensor_map
//       CHECK: ck_plan.tensor_map %0[%arg1, %arg1] strides[%arg1]
func.func @tensor_map(%x: tensor<?x?xf16>, %n: index) {
  %0 = ck_plan.argument 0 : <f16>
  %1 = ck_plan.tensor_map %0[%n, %n] strides[%n]
      {box = array<i32: 64, 64>, lower = array<i32>, steps = array<i32>, swizzle = 128 : i32, upper = array<i32>} : <f16>
  return
}

// CHECK-LABEL: @parts
//       CHECK: ck_plan.offset %0[%arg1] : <f16>
//       CHECK: ck_plan.in_place 0
func.func @parts(%x: tensor<?xf16>, %n: index) -> (tensor<?xf16> {ck.alias = 0}) {
  %0 = ck_plan.argument 0 : <f16>
  %1 = ck_plan.offset %0[%n] : <f16>
  %2 = ck_plan.in_place 0
  return %x : tensor<?xf16>
}
