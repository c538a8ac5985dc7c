// RUN: ck-opt %s --ck-set-target=target=gfx942 --ck-expand-elementwise --ck-fuse-epilogues --convert-ck-to-kernel --ck-specialize --ck-choose-schedule | FileCheck %s
// RUN: ck-opt %s --ck-set-target=target=sm_90a --ck-expand-elementwise --ck-fuse-epilogues --convert-ck-to-kernel --ck-specialize --ck-choose-schedule | FileCheck %s --check-prefix=SMALL

!rows = tensor<512x128256xf16>

// CHECK-LABEL: @in_steps
//       CHECK: rows<resident = true>, schedule = #ck.schedule<tile = [1, 1, 8192], waves = [8, 1]
// SMALL-LABEL: @in_steps
//   SMALL-NOT: resident
func.func @in_steps(%x: !rows) -> !rows {
  %y = ck.norm "mn->mn" over "n" %x : !rows -> !rows
  return %y : !rows
}

// CHECK-LABEL: @too_long_to_unroll
//   CHECK-NOT: resident
func.func @too_long_to_unroll(%x: !rows) -> !rows {
  %y = ck.norm "mn->mn" over "n" %x : !rows -> !rows
  %z = ck.activation gelu %y : !rows
  return %z : !rows
}

!few = tensor<8x65536xf16>

// CHECK-LABEL: @few_rows_are_shared
//       CHECK: rows<redundant = true>, schedule = #ck.schedule<tile = [1, 1, 8192], waves = [8, 1], split_k = 8>
//   CHECK-NOT: resident
func.func @few_rows_are_shared(%x: !few) -> !few {
  %y = ck.softmax "mn->mn" over "n" %x : !few -> !few
  return %y : !few
}

// One part would overwrite what another has yet to fold.
// CHECK-LABEL: @few_rows_in_place
//   CHECK-NOT: {{redundant|resident}}
func.func @few_rows_in_place(%x: !few) -> (!few {ck.alias = 0}) {
  %y = ck.softmax "mn->mn" over "n" %x : !few -> !few
  return %y : !few
}

// One tile would cover the row, but only AMD's registers hold both inputs.
// CHECK-LABEL: @two_inputs
//       CHECK: resident
// SMALL-LABEL: @two_inputs
//   SMALL-NOT: resident
func.func @two_inputs(%a: tensor<512x32000xf32>, %b: tensor<512x32000xf32>) -> tensor<512x32000xf32> {
  %x = arith.addf %a, %b : tensor<512x32000xf32>
  %y = ck.softmax "mn->mn" over "n" %x : tensor<512x32000xf32> -> tensor<512x32000xf32>
  return %y : tensor<512x32000xf32>
}
