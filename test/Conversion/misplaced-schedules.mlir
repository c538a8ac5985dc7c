// RUN: ck-opt %s --ck-lower-tosa --convert-linalg-to-ck=complete --split-input-file --verify-diagnostics

!t = tensor<8x8xf32>
func.func @misspelt(%a: !t) -> !t {
  // expected-error @below {{takes a schedule as 'schedule', but not as 'schedul'}}
  %c = linalg.matmul {schedul = #ck.schedule<split_k = 2>} ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return %c : !t
}

// -----

!t = tensor<1x8x8xf32>
func.func @tosa(%a: !t, %zero: tensor<1xf32>) -> !t {
  // expected-error @below {{takes no schedule; only the products of ck and linalg do}}
  %c = tosa.matmul %a, %a, %zero, %zero {schedule = #ck.schedule<split_k = 2>} : (!t, !t, tensor<1xf32>, tensor<1xf32>) -> !t
  return %c : !t
}

// -----

func.func @reduction(%a: tensor<8x8xf32>, %sums: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{it has a schedule, but is no product}}
  %c = linalg.reduce { arith.addf } ins(%a : tensor<8x8xf32>) outs(%sums : tensor<8xf32>) dimensions = [1] {schedule = #ck.schedule<split_k = 2>}
  return %c : tensor<8xf32>
}
