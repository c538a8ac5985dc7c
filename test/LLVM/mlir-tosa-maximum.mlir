// A maximum starts from the lowest finite number, so that of -inf is not -inf.
// RUN: mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg))' %s | FileCheck %s

// CHECK: arith.constant -3.40282347E+38
func.func @f(%x: tensor<4xf32>) -> tensor<1xf32> {
  %y = tosa.reduce_max %x {axis = 0 : i32} : (tensor<4xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
