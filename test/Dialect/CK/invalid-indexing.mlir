// RUN: ck-opt %s --split-input-file --verify-diagnostics

!x = tensor<8x16xf16>
!i = tensor<4xi32>
func.func @f(%x: !x, %i: !i) {
  // expected-error @+1 {{needs an index for each letter that is not in the result, and at least one, but has 1 for 'vd'}}
  %0 = ck.gather "vd,t->t" %x, %i : !x, !i -> tensor<4xf16>
  return
}

// -----

!x = tensor<8x16xf16>
!i = tensor<4xi32>
func.func @f(%x: !x, %i: !i) {
  // expected-error @+1 {{an index must have letters of the result, 'ud', but has 't'}}
  %0 = ck.gather "vd,t->ud" %x, %i : !x, !i -> tensor<4x16xf16>
  return
}

// -----

!x = tensor<8x16xf16>
!i = tensor<4xi32>
func.func @f(%x: !x, %i: !i) {
  // expected-error @+1 {{extents of 'd' must match, but are 16 in 'vd' and 8 in 'td'}}
  %0 = ck.gather "vd,t->td" %x, %i : !x, !i -> tensor<4x8xf16>
  return
}

// -----

!square = tensor<8x8xf16>
func.func @f(%square: !square, %one: tensor<i32>) {
  // expected-error @+1 {{the result must have the destination's term 'vd', but has 'dv'}}
  %0 = ck.scatter "vd,td,->dv" %square, %square, %one : !square, !square, tensor<i32>
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{takes the 'sum', 'max' or 'min', but has 'argmax'}}
  %0 = ck.scan argmax "mn->mn" over "n" %x : !x -> !x
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{must be over one letter of 'mn', but is over 'mn'}}
  %0 = ck.scan sum "mn->mn" over "mn" %x : !x -> !x
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{cannot take 17 of 16 elements}}
  %0:2 = ck.top_k "mn->mk,mk" %x : !x -> tensor<8x17xf16>, tensor<8x17xi32>
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{extent of 'k' must be static}}
  %0:2 = ck.top_k "mn->mk,mk" %x : !x -> tensor<8x?xf16>, tensor<8x?xi32>
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{both results must have the operand's letters, with one of their own}}
  %0:2 = ck.top_k "mn->mn,mn" %x : !x -> !x, tensor<8x16xi32>
  return
}

// -----

!i = tensor<4xi32>
func.func @f(%i: !i) {
  // expected-error @+1 {{needs a static number of sizes}}
  %0:3 = ck.group %i : !i -> tensor<?xi32>, !i, !i
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{gives i8 or 8-bit floats with scales of f32, but has 'f16' and 'f32'}}
  %0:2 = ck.quantize "mn->mn,m" over "n" %x : !x -> !x, tensor<8xf32>
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{cannot turn 16 pairs among 16 elements}}
  %0 = ck.rotary "td,tr,tr->td" %x, %x, %x : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{needs a layout like}}
  %0 = ck.rotary "td,td,td->td" %x, %x, %x : !x, !x, !x -> !x
  return
}

// -----

func.func @f(%x: tensor<8x16xf16>, %ids: tensor<8x2xi32>, %weights: tensor<8x2xf32>, %w: tensor<4x16x16xf16>) {
  // expected-error @+1 {{experts of width 16 need 32 rows in w1, but have 16}}
  %0 = ck.experts silu %x, %ids, %weights, %w, %w
     : tensor<8x16xf16>, tensor<8x2xi32>, tensor<8x2xf32>, tensor<4x16x16xf16>, tensor<4x16x16xf16> -> tensor<8x16xf16>
  return
}

// -----

!x = tensor<8x16xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{x[, gamma] to y[, inverse root]}}
  %0 = ck.rms_norm "mn,mn,mn->mn" over "n" %x, %x, %x : !x, !x, !x -> !x
  return
}
