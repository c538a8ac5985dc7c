// RUN: ck-opt %s --ck-expand-elementwise | FileCheck %s

!t = tensor<8x4xf32>

// CHECK-LABEL: @gather
//       CHECK: %[[I:.*]] = tensor.extract_slice %arg1[0, 0] [3, 1] [1, 1] : tensor<3x1xi64> to tensor<3xi64>
//       CHECK: ck.gather "Ac,a->abc" %arg0, %[[I]]
func.func @gather(%x: !t, %i: tensor<3x1xi64>) -> tensor<3x1x4xf32> {
  %0 = tensor.gather %x[%i] gather_dims([0]) : (!t, tensor<3x1xi64>) -> tensor<3x1x4xf32>
  return %0 : tensor<3x1x4xf32>
}

// CHECK-LABEL: @scatter
//       CHECK: ck.scatter "AB,a,a,a->AB" %arg0, %arg2
func.func @scatter(%x: !t, %i: tensor<3x2xi32>, %new: tensor<3xf32>) -> !t {
  %0 = tensor.scatter %new into %x[%i] scatter_dims([0, 1]) unique : (tensor<3xf32>, !t, tensor<3x2xi32>) -> !t
  return %0 : !t
}

// CHECK-LABEL: @reversal
//       CHECK: ck.index "a"
//       CHECK: ck.gather "Ab,a->ab" %arg0
func.func @reversal(%x: !t) -> !t {
  %0 = tensor.extract_slice %x[7, 0] [8, 4] [-1, 1] : !t to !t
  return %0 : !t
}

// CHECK-LABEL: @scalar_from_memory
//       CHECK: %[[S:.*]] = tensor.extract_slice %arg1[{{.*}} to tensor<f32>
//       CHECK: %[[ROOT:.*]] = ck.map ",->" %{{.*}}, %[[S]]
//       CHECK: math.sqrt
//       CHECK: ck.map "ab,,->ab" %arg0, %[[ROOT]]
func.func @scalar_from_memory(%x: !t, %scales: tensor<2xf32>) -> !t {
  %c1 = arith.constant 1 : index
  %s = tensor.extract %scales[%c1] : tensor<2xf32>
  %root = math.sqrt %s : f32
  %0 = ck.scale %x, %root : !t, f32 -> !t
  return %0 : !t
}

// CHECK-LABEL: @offset_from_memory
//       CHECK: ck.scatter "Ab,b,->Ab" %arg0, %arg1
func.func @offset_from_memory(%x: !t, %row: tensor<4xf32>, %position: tensor<i32>) -> !t {
  %0 = tensor.extract %position[] : tensor<i32>
  %i = arith.index_cast %0 : i32 to index
  %1 = tensor.insert_slice %row into %x[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into !t
  return %1 : !t
}
