// RUN: ck-opt %s --convert-ck-to-linalg | FileCheck %s --implicit-check-not=' ck.'
// RUN: ck-opt %s --convert-ck-to-linalg | mlir-opt --transform-interpreter | FileCheck %s --check-prefix=TILED
// RUN: ck-opt %s --convert-ck-to-linalg | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --check-prefix=BUFFERS --implicit-check-not='tensor<'

// CHECK-LABEL: @layer
//       CHECK: iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1
//       CHECK:   arith.mulf {{.*}} : f32
//  CHECK-NEXT:   arith.addf
//       CHECK: math.tanh
// TILED-LABEL: @layer
//       TILED: scf.for
//       TILED:   linalg.generic {{.*}} tensor<4x16xf16>, tensor<8x16xf16>
// BUFFERS-LABEL: @layer(%arg0: memref<32x16xf16
func.func @layer(%a: tensor<32x16xf16>, %b: tensor<8x16xf16>) -> tensor<32x8xf32> {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<split_k = 2>}
     : tensor<32x16xf16>, tensor<8x16xf16> -> tensor<32x8xf32>
  %1 = ck.activation tanh %0 : tensor<32x8xf32>
  return %1 : tensor<32x8xf32>
}

// CHECK-LABEL: @softmax
//       CHECK: "reduction"
//       CHECK:   arith.maximumf
//       CHECK: math.exp
func.func @softmax(%x: tensor<8x?xf32>) -> tensor<8x?xf32> {
  %0 = ck.softmax "mn->mn" over "n" %x : tensor<8x?xf32> -> tensor<8x?xf32>
  return %0 : tensor<8x?xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %ops tile_sizes [4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
