// RUN: ck-opt %s --split-input-file --verify-diagnostics | FileCheck %s

func.func @misspelt(%a: tensor<64x64xf16>) -> tensor<64x64xf16> {
  // expected-error @below {{has no attribute 'schedul'; did you mean 'schedule'?}}
  %r = ck.gemm "mk,nk->mn" %a, %a {schedul = #ck.schedule<tile = [64, 64, 64]>} : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf16>
  return %r : tensor<64x64xf16>
}

// -----

func.func @clause(%x: tensor<1x8x8x8xf16>, %w: tensor<8x3x3x8xf16>) -> tensor<1x?x?x8xf16> {
  // expected-error @below {{has no attribute 'strides'; write the clause `strides [2, 2]` after the operands}}
  %y = ck.conv "nhwc,kyxc->nhwk" %x, %w {strides = array<i64: 2, 2>} : tensor<1x8x8x8xf16>, tensor<8x3x3x8xf16> -> tensor<1x?x?x8xf16>
  return %y : tensor<1x?x?x8xf16>
}

// -----

func.func @misspelt_clause(%x: tensor<1x8x8x8xf16>) -> tensor<1x7x7x8xf16> {
  // expected-error @below {{has no attribute 'dilation'; write the clause `dilations [...]` after the operands}}
  %y = ck.pool max "nhwc->nhwc" %x window [2, 2] {dilation = 2} : tensor<1x8x8x8xf16> -> tensor<1x7x7x8xf16>
  return %y : tensor<1x7x7x8xf16>
}

// -----

func.func @misspelled_attention(%q: tensor<64x64xf16>) -> tensor<64x64xf16> {
  // expected-error @below {{'ck.attention' op has no attribute 'casual'}}
  %o = ck.attention "qd,kd,kv->qv" %q, %q, %q {casual} : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf16>
  return %o : tensor<64x64xf16>
}

// -----

func.func @in_a_body(%x: tensor<8xf32>) -> tensor<f32> {
  %y = ck.reduce "n->" over "n" %x : tensor<8xf32> -> tensor<f32> {
  ^bb0(%a: f32):
    // expected-error @below {{has no attribute 'fastmath'; an attribute of your own needs a dialect's prefix, as in 'my.fastmath'}}
    %sum = ck.fold sum %a {fastmath = #arith.fastmath<fast>} : f32
    ck.yield %sum : f32
  }
  return %y : tensor<f32>
}

// -----

func.func @unused_rounding(%x: tensor<8xf32>, %s: f32) -> tensor<8xf8E5M2> {
  // expected-error @below {{rounds to 'f8E5M2' only by 'nearest_even', but has 'toward_zero'}}
  %y = ck.requant toward_zero %x, %s : tensor<8xf32>, f32 -> tensor<8xf8E5M2>
  return %y : tensor<8xf8E5M2>
}

// -----

// CHECK: ck.activation relu %{{.*}} {my.layer = 3 : i64}
func.func @prefixed(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = ck.activation relu %x {my.layer = 3} : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

!t = tensor<64x64xf16>
func.func @layout_twice(%a: !t) -> !t {
  // expected-error @below {{has 'layout' both in its own syntax and among its attributes}}
  %r = ck.gemm "mk,nk->mn" %a, %a {layout = "km,kn->mn"} : !t, !t -> !t
  return %r : !t
}

// -----

!t = tensor<64x64xf16>
func.func @misspelt_property(%a: !t) -> !t {
  // expected-error @below {{there is no property 'schedul'}}
  %r = "ck.gemm"(%a, %a) <{layout = "mk,nk->mn", operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>, schedul = 1}> ({}) : (!t, !t) -> !t
  return %r : !t
}
