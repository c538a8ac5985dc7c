// RUN: ck-opt %s --ck-lower-quant --split-input-file --verify-diagnostics | FileCheck %s

!q = tensor<4x!quant.uniform<i8:f32, 0.5:3>>

// CHECK-LABEL: @quantize(%arg0: tensor<4xf32>) -> tensor<4xi8>
//       CHECK: arith.divf
//       CHECK: math.roundeven
//       CHECK: arith.fptosi
func.func @quantize(%x: tensor<4xf32>) -> !q {
  %0 = quant.qcast %x : tensor<4xf32> to !q
  return %0 : !q
}

// CHECK-LABEL: @dequantize(%arg0: tensor<4xi8>) -> tensor<4xf32>
//       CHECK: arith.extsi
//       CHECK: arith.mulf
//   CHECK-NOT: quant.
func.func @dequantize(%x: tensor<4xi8>) -> tensor<4xf32> {
  %0 = quant.scast %x : tensor<4xi8> to !q
  %1 = quant.dcast %0 : !q to tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

!q = tensor<4x!quant.uniform<u8:f32, 0.5>>

func.func @unsigned(%x: !q) -> !q {
  // expected-error @below {{as signed; put a 'tosa.rescale' before it}}
  %0 = tosa.reverse %x {axis = 0 : i32} : (!q) -> !q
  return %0 : !q
}

// -----

// A calibrated type has no storage type.
// CHECK-LABEL: @calibrated
//  CHECK-SAME: quant.calibrated
func.func @calibrated(%x: tensor<4x!quant.calibrated<f32<-1.0:1.0>>>) {
  return
}
