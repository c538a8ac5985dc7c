// RUN: ck-opt %s --ck-expand-elementwise | FileCheck %s

// CHECK-LABEL: @bias_widens
//       CHECK: ck.map "abc,ca->abc"
//       CHECK:   arith.extui %{{.*}} : i8 to i32
//       CHECK:   arith.addi
func.func @bias_widens(%x: tensor<2x3x4xi32>, %b: tensor<4x2xui8>) -> tensor<2x3x4xi32> {
  %0 = ck.bias %x, %b axes [2, 0] : tensor<2x3x4xi32>, tensor<4x2xui8>
  return %0 : tensor<2x3x4xi32>
}

// CHECK-LABEL: @activation_in_f32
//       CHECK:   arith.extf %{{.*}} : f16 to f32
//       CHECK:   math.erf %{{.*}} : f32
//       CHECK:   arith.truncf %{{.*}} : f32 to f16
func.func @activation_in_f32(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = ck.activation gelu %x : tensor<4xf16>
  return %0 : tensor<4xf16>
}

// CHECK-LABEL: @requant_saturates
//       CHECK: ck.map "a,->a"
//   CHECK-DAG:   arith.constant -2.400000e+02
//   CHECK-DAG:   arith.constant 2.400000e+02
//       CHECK:   arith.maximumf
//       CHECK:   arith.minimumf
//       CHECK:   arith.truncf %{{.*}} : f32 to f8E4M3FNUZ
func.func @requant_saturates(%x: tensor<4xf32>, %s: f32) -> tensor<4xf8E4M3FNUZ> {
  %0 = ck.requant nearest_even %x, %s : tensor<4xf32>, f32 -> tensor<4xf8E4M3FNUZ>
  return %0 : tensor<4xf8E4M3FNUZ>
}

// CHECK-LABEL: @arith_on_tensors
//       CHECK: ck.map "a,a->a" {{.*}} -> tensor<?xi1>
//       CHECK:   arith.cmpf olt, %{{.*}} : f32
func.func @arith_on_tensors(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xi1> {
  %0 = arith.cmpf olt, %x, %y : tensor<?xf32>
  return %0 : tensor<?xi1>
}

// CHECK-LABEL: @partial_block
//       CHECK: ck.reduce "ab->Wb" over "X" %arg1 windows "WaX" window [2] strides [2] pad_end [1]
//  CHECK-SAME:   tensor<5x4xf16> -> tensor<9x4xf16>
//       CHECK: tensor.expand_shape %arg0 {{.*}} into tensor<9x64x4x128xi8>
//       CHECK: ck.map "abcd,ac->abcd"
func.func @partial_block(%q: tensor<576x512xi8>, %s: tensor<5x4xf16>) -> tensor<576x512xf16> {
  %0 = ck.dequant %q, %s block [128, 128]
     : tensor<576x512xi8>, tensor<5x4xf16> -> tensor<576x512xf16>
  return %0 : tensor<576x512xf16>
}
