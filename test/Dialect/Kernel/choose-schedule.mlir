// RUN: ck-opt %s --convert-ck-to-kernel --ck-specialize --ck-choose-schedule --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<4096x4096xf16>
// CHECK-LABEL: @completes_what_is_fixed
//       CHECK: #ck.schedule<tile = [224, 256, 64], waves = [{{[0-9], [0-9]}}], instruction = matrix, split_k = 1, grid = tiles, band = {{[0-9]+}}, copy = registers,
func.func @completes_what_is_fixed(%a: !t) -> !t {
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [224, 256, 64]>} : !t, !t -> !t
  return %0 : !t
}

// CHECK-LABEL: @few_tiles_are_split
//       CHECK: #ck_kernel.axes<[m 32, n 32, k 65536, split [[PARTS:[0-9]+]]]>
//  CHECK-SAME: split_k = [[PARTS]],
func.func @few_tiles_are_split(%a: tensor<32x65536xf16>) -> tensor<32x32xf16> {
  %0 = ck.gemm "mk,nk->mn" %a, %a : tensor<32x65536xf16>, tensor<32x65536xf16> -> tensor<32x32xf16>
  return %0 : tensor<32x32xf16>
}

// -----

!t = tensor<512x512xf16>
func.func @lds(%a: !t) -> !t {
  // expected-error @+1 {{cannot meet the schedule: it needs 131072 bytes of LDS, but gfx942 has 65536}}
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [256, 256, 128], waves = [2, 4]>} : !t, !t -> !t
  return %0 : !t
}

// -----

!t = tensor<512x512xf16>
func.func @registers(%a: !t) -> !t {
  // expected-error @+1 {{its sums take 1024 registers in each of 64 threads, but gfx942 has 256 for them}}
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [256, 256, 32], waves = [1, 1]>} : !t, !t -> !t
  return %0 : !t
}

// -----

!t = tensor<512x512xf16>
func.func @threads(%a: !t) -> !t {
  // expected-error @+1 {{8 by 4 waves are 2048 threads, but a workgroup has at most 1024}}
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<waves = [8, 4]>} : !t, !t -> !t
  return %0 : !t
}

// -----

!t = tensor<512x512xf16>
func.func @ragged_tile(%a: !t) -> !t {
  // expected-error @+1 {{the tile's n of 48 must be a multiple of 2 waves times the 16 that mfma_f32_16x16x16_f16 covers}}
  %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<tile = [32, 48, 32], waves = [2, 2], instruction = matrix>} : !t, !t -> !t
  return %0 : !t
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx1030"} {
  func.func @no_matrix_unit(%a: !t) -> !t {
    // expected-error @+1 {{gfx1030 has no matrix instruction for 'f16' by 'f16'}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<instruction = matrix>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx942"} {
  func.func @no_direct_copy(%a: !t) -> !t {
    // expected-error @+1 {{gfx942 cannot copy directly to shared memory}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<copy = direct>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "sm_80"} {
  func.func @no_engine(%a: !t) -> !t {
    // expected-error @+1 {{sm_80 has no copy engine for this product}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<copy = engine>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx950"} {
  func.func @too_few_buffers(%a: !t) -> !t {
    // expected-error @+1 {{copies need a buffer for each step of prefetch and one more, but have 2}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<copy = direct, prefetch = 2, buffers = 2>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf8E4M3FNUZ>
module attributes {ck.target = "gfx950"} {
  func.func @converted(%a: !t) -> !t {
    // expected-error @+1 {{the first operand is converted, padded or transposed in registers, and so cannot be copied}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<copy = direct>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx942"} {
  func.func @no_transposing_read(%a: !t) -> !t {
    // expected-error @+1 {{gfx942 cannot transpose the second operand of mfma_f32_16x16x16_f16 as it reads it}}
    %0 = ck.gemm "mk,kn->mn" %a, %a {schedule = #ck.schedule<transposing_reads = true>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx942"} {
  func.func @read_ahead_alone(%a: !t) -> !t {
    // expected-error @+1 {{reading ahead needs 'overlap = interleave'}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<overlap = none, read_ahead = true>} : !t, !t -> !t
    return %0 : !t
  }
}

// -----

!t = tensor<512x512xf16>
module attributes {ck.target = "gfx942"} {
  func.func @nobody_to_play_with(%a: !t) -> !t {
    // expected-error @+1 {{ping-pong needs an AMD chip, an even number of waves and no loaders}}
    %0 = ck.gemm "mk,nk->mn" %a, %a {schedule = #ck.schedule<waves = [1, 1], overlap = ping_pong>} : !t, !t -> !t
    return %0 : !t
  }
}
