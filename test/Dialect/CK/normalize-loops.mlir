// RUN: ck-opt %s --ck-normalize-loops --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<8xf32>

// CHECK-LABEL: @steps
//       CHECK: %[[COUNT:.*]] = arith.ceildivsi
//       CHECK: scf.for %{{.*}} = %c0{{.*}} to %[[COUNT]] step %c1{{.*}} iter_args(%[[X:.*]] = %arg0, %[[Y:.*]] = %arg1)
//       CHECK:   %[[SUM:.*]] = arith.addf %[[X]], %[[Y]]
//  CHECK-NEXT:   scf.yield %[[SUM]], %[[Y]]
func.func @steps(%x: !t, %y: !t, %first: index, %end: index) -> !t {
  %three = arith.constant 3 : index
  %0 = scf.for %i = %first to %end step %three iter_args(%last = %x) -> !t {
    %1 = arith.addf %last, %y : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// CHECK-LABEL: @on_the_host
//       CHECK: scf.for
//       CHECK:   math.exp
//       CHECK: scf.for
//       CHECK:   math.log
func.func @on_the_host(%x: !t, %is_up: i1) -> !t {
  %0 = scf.if %is_up -> !t {
    %1 = math.exp %x : !t
    scf.yield %1 : !t
  } else {
    %1 = math.log %x : !t
    scf.yield %1 : !t
  }
  return %0 : !t
}

// CHECK-LABEL: @on_the_device
//  CHECK-NEXT: %[[IS_UP:.*]] = tensor.extract
//  CHECK-NEXT: %[[EXP:.*]] = math.exp
//  CHECK-NEXT: arith.select %[[IS_UP]], %[[EXP]], %arg0
func.func @on_the_device(%x: !t, %flag: tensor<i1>) -> !t {
  %is_up = tensor.extract %flag[] : tensor<i1>
  %0 = scf.if %is_up -> !t {
    %1 = math.exp %x : !t
    scf.yield %1 : !t
  } else {
    scf.yield %x : !t
  }
  return %0 : !t
}

// CHECK-LABEL: @by_a_float
//  CHECK-NEXT: %[[IS_NAN:.*]] = arith.cmpf
//  CHECK-NEXT: arith.select %[[IS_NAN]], %arg0, %arg1
func.func @by_a_float(%x: !t, %y: !t, %number: f32) -> !t {
  %is_nan = arith.cmpf uno, %number, %number : f32
  %0 = scf.if %is_nan -> !t { scf.yield %x : !t } else { scf.yield %y : !t }
  return %0 : !t
}

// -----

func.func @loaded_assertion(%flag: tensor<i1>) {
  %holds = tensor.extract %flag[] : tensor<i1>
  // expected-error @below {{can test only integer arguments and extents}}
  cf.assert %holds, "it must hold"
  return
}

// -----

func.func @loaded_bound(%bounds: tensor<i32>) {
  %bound = tensor.extract %bounds[] : tensor<i32>
  // expected-error @below {{one of them comes from a tensor or a float}}
  scf.for %i = %bound to %bound step %bound : i32 {}
  return
}

// -----

func.func @no_count(%goes_on: i1) {
  // expected-error @below {{with a count that the host can compute, but this is 'scf.while'}}
  scf.while : () -> () { scf.condition(%goes_on) } do { scf.yield }
  return
}
