// RUN: ck-opt %s --ck-inline-calls --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<4xf32>

//   CHECK-NOT: @twice
// CHECK-LABEL: @public
func.func private @twice(%x: !t) -> !t {
  %0 = arith.addf %x, %x : !t
  return %0 : !t
}
func.func @public(%x: !t) -> !t {
  %0 = call @twice(%x) : (!t) -> !t
  return %0 : !t
}
// CHECK-LABEL: @main
//  CHECK-NEXT: %[[A:.*]] = arith.addf %arg0, %arg0
//  CHECK-NEXT: %[[B:.*]] = arith.addf %[[A]], %[[A]]
//  CHECK-NEXT: return %[[B]]
func.func @main(%x: !t) -> !t {
  %0 = call @public(%x) : (!t) -> !t
  %1 = call @twice(%0) : (!t) -> !t
  return %1 : !t
}

// -----

func.func @again() {
  // expected-error @+1 {{cannot inline 'again', which is recursive}}
  call @again() : () -> ()
  return
}

// -----

func.func private @elsewhere()
func.func @f() {
  // expected-error @+1 {{cannot inline 'elsewhere', which needs a body of one block}}
  call @elsewhere() : () -> ()
  return
}

// -----

func.func private @strided(%x: tensor<4xf32> {ck.layout = strided<[2]>}) {
  return
}
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{whose "ck.layout" would have no effect; move it to the caller}}
  call @strided(%x) : (tensor<4xf32>) -> ()
  return
}
