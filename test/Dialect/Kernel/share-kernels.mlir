// RUN: ck-opt %s --convert-ck-to-kernel --ck-share-kernels | FileCheck %s
// RUN: ck-opt %s --ck-pipeline | FileCheck %s --check-prefix=WHOLE

!t = tensor<64xf32>

//       CHECK: func.func private @layers_0(%arg0: !ck_plan.buffer<f32>, %arg1: !ck_plan.buffer<f32>)
//       CHECK:   ck_kernel.tiles
//   CHECK-NOT: func.func private
// CHECK-LABEL: @layers(
// CHECK-COUNT-3: call @layers_0
// WHOLE-COUNT-3: ck_plan.launch @kernels::@layers_0_0
func.func @layers(%x: !t) -> !t {
  %0 = ck.scan sum "n->n" over "n" %x : !t -> !t
  %1 = ck.scan sum "n->n" over "n" %0 : !t -> !t
  %2 = ck.scan sum "n->n" over "n" %1 : !t -> !t
  return %2 : !t
}
