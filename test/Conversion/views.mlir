// RUN: ck-opt %s --convert-ck-to-kernel --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<8x4xf32>

// CHECK-LABEL: @slice
//       CHECK: %[[X:.*]] = ck_plan.argument 0
//       CHECK: %[[N:.*]] = arith.constant 33 : index
//       CHECK: %[[PART:.*]] = ck_plan.offset %[[X]][%[[N]]]
//       CHECK: ck_kernel.map {{.*}} inputs(%[[PART]] {{.*}} views [#ck_kernel.view<[d0 stride 16, d1 stride 2]>
//   CHECK-NOT: ck_kernel.map
func.func @slice(%x: tensor<10x16xf32>) -> !t {
  %0 = tensor.extract_slice %x[2, 1] [8, 4] [1, 2] : tensor<10x16xf32> to !t
  %1 = math.exp %0 : !t
  return %1 : !t
}

// CHECK-LABEL: @computed_in_a_concatenation
//   CHECK-NOT: ck_plan.alloc
// CHECK-COUNT-2: ck_kernel.map {{.*}} #ck_kernel.view<[d0 stride 8, d1 stride 1]>]
//   CHECK-NOT: ck_kernel.map
func.func @computed_in_a_concatenation(%x: !t) -> tensor<8x8xf32> {
  %0 = math.exp %x : !t
  %1 = math.sin %x : !t
  %2 = tensor.concat dim(1) %0, %1 : (!t, !t) -> tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}

!cache = tensor<64x4xf32>

// CHECK-LABEL: @in_place
//       CHECK: %[[SAME:.*]] = ck_plan.in_place 0
//       CHECK: %[[APART:.*]] = arith.xori %[[SAME]]
//       CHECK: ck_kernel.map {{.*}} when %[[APART]]
//       CHECK: math.exp
//   CHECK-NOT: ck_kernel.map
func.func @in_place(%cache: !cache, %x: !t, %i: index) -> (!cache {ck.alias = 0}) {
  %0 = math.exp %x : !t
  %1 = tensor.insert_slice %0 into %cache[%i, 0] [8, 4] [1, 1] : !t into !cache
  return %1 : !cache
}

!image = tensor<2x32x64xf16>
!filter = tensor<32x32x1xf16>

// CHECK-LABEL: @channels_last_between_convolutions
//       CHECK: ck_kernel.matmul {{.*}}stride 2048, d{{.}} stride 1, d{{.}} stride 32]>]
func.func @channels_last_between_convolutions(%x: !image, %w: !filter) -> !image {
  %0 = ck.conv "ncw,kcx->nkw" %x, %w : !image, !filter -> !image
  %1 = ck.conv "ncw,kcx->nkw" %0, %w : !image, !filter -> !image
  return %1 : !image
}

// -----

func.func @f(%x: tensor<4x8xi4>) -> tensor<4x4xi8> {
  // expected-error @+1 {{a slice of 4-bit elements must start at a whole byte, but starts at 1 along axis 1}}
  %0 = tensor.extract_slice %x[0, 1] [4, 4] [1, 1] : tensor<4x8xi4> to tensor<4x4xi4>
  %1 = arith.extsi %0 : tensor<4x4xi4> to tensor<4x4xi8>
  return %1 : tensor<4x4xi8>
}

// -----

func.func @f(%x: tensor<8xf32>, %count: tensor<i32>) -> tensor<?xf32> {
  // expected-error @+1 {{gives a value from device memory, which only scalar code, zero points, padding and the offsets of slices can use}}
  %0 = tensor.extract %count[] : tensor<i32>
  %n = arith.index_cast %0 : i32 to index
  %1 = tensor.extract_slice %x[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  return %1 : tensor<?xf32>
}
