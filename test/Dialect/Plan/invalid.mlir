// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @other_type(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a tensor of 'f16' at position 0}}
  %0 = ck_plan.argument 0 : <f16>
  return
}

// -----

func.func @no_result() {
  // expected-error @+1 {{needs a tensor of 'f32' at position 0 of ()}}
  %0 = ck_plan.result 0 : <f32>
  return
}

// -----

func.func @few_extents(%buffer: !ck_plan.buffer<f32>, %n: index) {
  // expected-error @+1 {{must have an extent per axis, but has 1}}
  %0 = ck_plan.tensor %buffer[%n] : <f32> -> tensor<?x?xf32>
  return
}
