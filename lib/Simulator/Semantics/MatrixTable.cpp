//===- MatrixTable.cpp - The matrix instructions --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/MatrixTable.h"

using namespace ck::sim;
using enum Element;

constexpr unsigned kEarly = Cdna1 | Cdna2;
constexpr unsigned kLate = Cdna3 | Cdna4;

constexpr MatrixOp kMatrixOps[] = {
    {"v_mfma_f32_32x32x1f32", kEarly, 32, 1, 2, Float32, Float32, Float32, 64},
    {"v_mfma_f32_16x16x1f32", kEarly, 16, 1, 4, Float32, Float32, Float32, 32},
    {"v_mfma_f32_4x4x1f32", kEarly, 4, 1, 16, Float32, Float32, Float32, 8},
    {"v_mfma_f32_32x32x2f32", kEarly, 32, 2, 1, Float32, Float32, Float32, 64},
    {"v_mfma_f32_16x16x4f32", kEarly, 16, 4, 1, Float32, Float32, Float32, 32},
    {"v_mfma_f32_32x32x4f16", kEarly, 32, 4, 2, Float16, Float16, Float32, 64},
    {"v_mfma_f32_16x16x4f16", kEarly, 16, 4, 4, Float16, Float16, Float32, 32},
    {"v_mfma_f32_4x4x4f16", kEarly, 4, 4, 16, Float16, Float16, Float32, 8},
    {"v_mfma_f32_32x32x8f16", kEarly, 32, 8, 1, Float16, Float16, Float32, 64},
    {"v_mfma_f32_16x16x16f16", kEarly, 16, 16, 1, Float16, Float16, Float32,
     32},
    {"v_mfma_i32_32x32x4i8", kEarly, 32, 4, 2, Int8, Int8, Int32, 64},
    {"v_mfma_i32_16x16x4i8", kEarly, 16, 4, 4, Int8, Int8, Int32, 32},
    {"v_mfma_i32_4x4x4i8", kEarly, 4, 4, 16, Int8, Int8, Int32, 8},
    {"v_mfma_i32_32x32x8i8", kEarly, 32, 8, 1, Int8, Int8, Int32, 64},
    {"v_mfma_i32_16x16x16i8", kEarly, 16, 16, 1, Int8, Int8, Int32, 32},
    {"v_mfma_f32_32x32x2bf16", kEarly, 32, 2, 2, BFloat16, BFloat16, Float32,
     64},
    {"v_mfma_f32_16x16x2bf16", kEarly, 16, 2, 4, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_4x4x2bf16", kEarly, 4, 2, 16, BFloat16, BFloat16, Float32, 8},
    {"v_mfma_f32_32x32x4bf16", kEarly, 32, 4, 1, BFloat16, BFloat16, Float32,
     64},
    {"v_mfma_f32_16x16x8bf16", kEarly, 16, 8, 1, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_32x32x4bf16_1k", Cdna2, 32, 4, 2, BFloat16, BFloat16, Float32,
     64},
    {"v_mfma_f32_16x16x4bf16_1k", Cdna2, 16, 4, 4, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_4x4x4bf16_1k", Cdna2, 4, 4, 16, BFloat16, BFloat16, Float32,
     8},
    {"v_mfma_f32_32x32x8bf16_1k", Cdna2, 32, 8, 1, BFloat16, BFloat16, Float32,
     64},
    {"v_mfma_f32_16x16x16bf16_1k", Cdna2, 16, 16, 1, BFloat16, BFloat16,
     Float32, 32},
    {"v_mfma_f64_16x16x4f64", Cdna2, 16, 4, 1, Float64, Float64, Float64, 32},
    {"v_mfma_f64_4x4x4f64", Cdna2, 4, 4, 4, Float64, Float64, Float64, 16},

    {"v_mfma_f32_32x32x1_2b_f32", kLate, 32, 1, 2, Float32, Float32, Float32,
     64},
    {"v_mfma_f32_16x16x1_4b_f32", kLate, 16, 1, 4, Float32, Float32, Float32,
     32},
    {"v_mfma_f32_4x4x1_16b_f32", kLate, 4, 1, 16, Float32, Float32, Float32, 8},
    {"v_mfma_f32_32x32x2_f32", kLate, 32, 2, 1, Float32, Float32, Float32, 64},
    {"v_mfma_f32_16x16x4_f32", kLate, 16, 4, 1, Float32, Float32, Float32, 32},
    {"v_mfma_f32_32x32x4_2b_f16", kLate, 32, 4, 2, Float16, Float16, Float32,
     64},
    {"v_mfma_f32_16x16x4_4b_f16", kLate, 16, 4, 4, Float16, Float16, Float32,
     32},
    {"v_mfma_f32_4x4x4_16b_f16", kLate, 4, 4, 16, Float16, Float16, Float32, 8},
    {"v_mfma_f32_32x32x8_f16", kLate, 32, 8, 1, Float16, Float16, Float32, 32},
    {"v_mfma_f32_16x16x16_f16", kLate, 16, 16, 1, Float16, Float16, Float32,
     16},
    {"v_mfma_f32_32x32x4_2b_bf16", kLate, 32, 4, 2, BFloat16, BFloat16, Float32,
     64},
    {"v_mfma_f32_16x16x4_4b_bf16", kLate, 16, 4, 4, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_4x4x4_16b_bf16", kLate, 4, 4, 16, BFloat16, BFloat16, Float32,
     8},
    {"v_mfma_f32_32x32x8_bf16", kLate, 32, 8, 1, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_16x16x16_bf16", kLate, 16, 16, 1, BFloat16, BFloat16, Float32,
     16},
    {"v_mfma_i32_32x32x4_2b_i8", kLate, 32, 4, 2, Int8, Int8, Int32, 64},
    {"v_mfma_i32_16x16x4_4b_i8", kLate, 16, 4, 4, Int8, Int8, Int32, 32},
    {"v_mfma_i32_4x4x4_16b_i8", kLate, 4, 4, 16, Int8, Int8, Int32, 8},
    {"v_mfma_i32_32x32x16_i8", kLate, 32, 16, 1, Int8, Int8, Int32, 32},
    {"v_mfma_i32_16x16x32_i8", kLate, 16, 32, 1, Int8, Int8, Int32, 16},
    {"v_mfma_f32_32x32x16_fp8_fp8", kLate, 32, 16, 1, Fp8, Fp8, Float32, 32},
    {"v_mfma_f32_16x16x32_fp8_fp8", kLate, 16, 32, 1, Fp8, Fp8, Float32, 16},
    {"v_mfma_f32_32x32x16_fp8_bf8", kLate, 32, 16, 1, Fp8, Bf8, Float32, 32},
    {"v_mfma_f32_16x16x32_fp8_bf8", kLate, 16, 32, 1, Fp8, Bf8, Float32, 16},
    {"v_mfma_f32_32x32x16_bf8_fp8", kLate, 32, 16, 1, Bf8, Fp8, Float32, 32},
    {"v_mfma_f32_16x16x32_bf8_fp8", kLate, 16, 32, 1, Bf8, Fp8, Float32, 16},
    {"v_mfma_f32_32x32x16_bf8_bf8", kLate, 32, 16, 1, Bf8, Bf8, Float32, 32},
    {"v_mfma_f32_16x16x32_bf8_bf8", kLate, 16, 32, 1, Bf8, Bf8, Float32, 16},
    {"v_mfma_f32_32x32x4_xf32", Cdna3, 32, 4, 1, Xf32, Xf32, Float32, 32},
    {"v_mfma_f32_16x16x8_xf32", Cdna3, 16, 8, 1, Xf32, Xf32, Float32, 16},
    {"v_mfma_f64_16x16x4_f64", Cdna3, 16, 4, 1, Float64, Float64, Float64, 32},
    {"v_mfma_f64_4x4x4_4b_f64", Cdna3, 4, 4, 4, Float64, Float64, Float64, 16},
    {"v_mfma_f64_16x16x4_f64", Cdna4, 16, 4, 1, Float64, Float64, Float64, 64},
    {"v_mfma_f64_4x4x4_4b_f64", Cdna4, 4, 4, 4, Float64, Float64, Float64, 32},
    {"v_mfma_f32_32x32x16_f16", Cdna4, 32, 16, 1, Float16, Float16, Float32,
     32},
    {"v_mfma_f32_16x16x32_f16", Cdna4, 16, 32, 1, Float16, Float16, Float32,
     16},
    {"v_mfma_f32_32x32x16_bf16", Cdna4, 32, 16, 1, BFloat16, BFloat16, Float32,
     32},
    {"v_mfma_f32_16x16x32_bf16", Cdna4, 16, 32, 1, BFloat16, BFloat16, Float32,
     16},
    {"v_mfma_i32_32x32x32_i8", Cdna4, 32, 32, 1, Int8, Int8, Int32, 32},
    {"v_mfma_i32_16x16x64_i8", Cdna4, 16, 64, 1, Int8, Int8, Int32, 16},
    {"v_mfma_f32_32x32x64_f8f6f4", Cdna4, 32, 64, 1, Chosen, Chosen, Float32,
     64},
    {"v_mfma_f32_16x16x128_f8f6f4", Cdna4, 16, 128, 1, Chosen, Chosen, Float32,
     32},
    {"v_mfma_scale_f32_32x32x64_f8f6f4", Cdna4, 32, 64, 1, Chosen, Chosen,
     Float32, 64},
    {"v_mfma_scale_f32_16x16x128_f8f6f4", Cdna4, 16, 128, 1, Chosen, Chosen,
     Float32, 32},

    {"v_wmma_f32_16x16x16_f16", Rdna3, 16, 16, 1, Float16, Float16, Float32,
     32},
    {"v_wmma_f32_16x16x16_bf16", Rdna3, 16, 16, 1, BFloat16, BFloat16, Float32,
     32},
    {"v_wmma_f16_16x16x16_f16", Rdna3, 16, 16, 1, Float16, Float16, Float16,
     32},
    {"v_wmma_bf16_16x16x16_bf16", Rdna3, 16, 16, 1, BFloat16, BFloat16,
     BFloat16, 32},
    {"v_wmma_i32_16x16x16_iu8", Rdna3, 16, 16, 1, Int8, Int8, Int32, 32},
    {"v_wmma_i32_16x16x16_iu4", Rdna3, 16, 16, 1, Int4, Int4, Int32, 16},

    {"v_wmma_f32_16x16x16_f16", Rdna4, 16, 16, 1, Float16, Float16, Float32,
     16},
    {"v_wmma_f32_16x16x16_bf16", Rdna4, 16, 16, 1, BFloat16, BFloat16, Float32,
     16},
    {"v_wmma_f16_16x16x16_f16", Rdna4, 16, 16, 1, Float16, Float16, Float16,
     16},
    {"v_wmma_bf16_16x16x16_bf16", Rdna4, 16, 16, 1, BFloat16, BFloat16,
     BFloat16, 16},
    {"v_wmma_i32_16x16x16_iu8", Rdna4, 16, 16, 1, Int8, Int8, Int32, 8},
    {"v_wmma_i32_16x16x16_iu4", Rdna4, 16, 16, 1, Int4, Int4, Int32, 8},
    {"v_wmma_i32_16x16x32_iu4", Rdna4, 16, 32, 1, Int4, Int4, Int32, 8},
    {"v_wmma_f32_16x16x16_fp8_fp8", Rdna4, 16, 16, 1, Fp8, Fp8, Float32, 8},
    {"v_wmma_f32_16x16x16_fp8_bf8", Rdna4, 16, 16, 1, Fp8, Bf8, Float32, 8},
    {"v_wmma_f32_16x16x16_bf8_fp8", Rdna4, 16, 16, 1, Bf8, Fp8, Float32, 8},
    {"v_wmma_f32_16x16x16_bf8_bf8", Rdna4, 16, 16, 1, Bf8, Bf8, Float32, 8},

    // The cycles follow from the white paper's peak rates. It has none for iu8,
    // whose cycles are LLVM's.
    {"v_wmma_f32_16x16x4_f32", Cdna5, 16, 4, 1, Float32, Float32, Float32, 16},
    {"v_wmma_f32_16x16x32_f16", Cdna5, 16, 32, 1, Float16, Float16, Float32, 8},
    {"v_wmma_f32_16x16x32_bf16", Cdna5, 16, 32, 1, BFloat16, BFloat16, Float32,
     8},
    {"v_wmma_f16_16x16x32_f16", Cdna5, 16, 32, 1, Float16, Float16, Float16, 8},
    {"v_wmma_bf16_16x16x32_bf16", Cdna5, 16, 32, 1, BFloat16, BFloat16,
     BFloat16, 8},
    {"v_wmma_bf16f32_16x16x32_bf16", Cdna5, 16, 32, 1, BFloat16, BFloat16,
     BFloat16, 8, Float32},
    {"v_wmma_i32_16x16x64_iu8", Cdna5, 16, 64, 1, Int8, Int8, Int32, 16},
    {"v_wmma_f32_16x16x64_fp8_fp8", Cdna5, 16, 64, 1, Fp8, Fp8, Float32, 4},
    {"v_wmma_f32_16x16x64_fp8_bf8", Cdna5, 16, 64, 1, Fp8, Bf8, Float32, 4},
    {"v_wmma_f32_16x16x64_bf8_fp8", Cdna5, 16, 64, 1, Bf8, Fp8, Float32, 4},
    {"v_wmma_f32_16x16x64_bf8_bf8", Cdna5, 16, 64, 1, Bf8, Bf8, Float32, 4},
    {"v_wmma_f16_16x16x64_fp8_fp8", Cdna5, 16, 64, 1, Fp8, Fp8, Float16, 4},
    {"v_wmma_f16_16x16x64_fp8_bf8", Cdna5, 16, 64, 1, Fp8, Bf8, Float16, 4},
    {"v_wmma_f16_16x16x64_bf8_fp8", Cdna5, 16, 64, 1, Bf8, Fp8, Float16, 4},
    {"v_wmma_f16_16x16x64_bf8_bf8", Cdna5, 16, 64, 1, Bf8, Bf8, Float16, 4},
    {"v_wmma_f32_16x16x128_fp8_fp8", Cdna5, 16, 128, 1, Fp8, Fp8, Float32, 8},
    {"v_wmma_f32_16x16x128_fp8_bf8", Cdna5, 16, 128, 1, Fp8, Bf8, Float32, 8},
    {"v_wmma_f32_16x16x128_bf8_fp8", Cdna5, 16, 128, 1, Bf8, Fp8, Float32, 8},
    {"v_wmma_f32_16x16x128_bf8_bf8", Cdna5, 16, 128, 1, Bf8, Bf8, Float32, 8},
    {"v_wmma_f16_16x16x128_fp8_fp8", Cdna5, 16, 128, 1, Fp8, Fp8, Float16, 8},
    {"v_wmma_f16_16x16x128_fp8_bf8", Cdna5, 16, 128, 1, Fp8, Bf8, Float16, 8},
    {"v_wmma_f16_16x16x128_bf8_fp8", Cdna5, 16, 128, 1, Bf8, Fp8, Float16, 8},
    {"v_wmma_f16_16x16x128_bf8_bf8", Cdna5, 16, 128, 1, Bf8, Bf8, Float16, 8},
    {"v_wmma_f32_16x16x128_f8f6f4", Cdna5, 16, 128, 1, Chosen, Chosen, Float32,
     8},
    {"v_wmma_f32_32x16x128_f4", Cdna5, 16, 128, 2, Fp4, Fp4, Float32, 8},
    {"v_wmma_scale_f32_16x16x128_f8f6f4", Cdna5, 16, 128, 1, Chosen, Chosen,
     Float32, 8},
    {"v_wmma_scale_f32_32x16x128_f4", Cdna5, 16, 128, 2, Fp4, Fp4, Float32, 8},
    {"v_wmma_scale16_f32_16x16x128_f8f6f4", Cdna5, 16, 128, 1, Chosen, Chosen,
     Float32, 8},
    {"v_wmma_scale16_f32_32x16x128_f4", Cdna5, 16, 128, 2, Fp4, Fp4, Float32,
     8},
};

unsigned ck::sim::getBits(Element element) {
  switch (element) {
  case Float64:
    return 64;
  case Float32:
  case Xf32:
  case Int32:
    return 32;
  case Float16:
  case BFloat16:
    return 16;
  case Fp8:
  case Bf8:
  case Int8:
  case Chosen:
    return 8;
  case Fp6:
  case Bf6:
    return 6;
  case Fp4:
  case Int4:
    return 4;
  }
  llvm_unreachable("unknown element");
}

const MatrixOp *ck::sim::findMatrixOp(StringRef name, MatrixUnit unit) {
  for (const MatrixOp &op : kMatrixOps)
    if (op.units & unit && op.name == name)
      return &op;
  return nullptr;
}

unsigned ck::sim::getCycles(const MatrixOp &op, MatrixUnit unit, Element a,
                            Element b) {
  unsigned fastBits = unit == Cdna5 ? 4 : 6;
  bool isFast = op.a == Chosen && std::max(getBits(a), getBits(b)) <= fastBits;
  return op.cycles >> isFast;
}

Place ck::sim::locateFactor(const MatrixOp &op, MatrixUnit unit,
                            Element element, unsigned block, unsigned k) {
  // Runs of consecutive k are dealt out to the groups of lanes in turn.
  unsigned groups = unit == Rdna3            ? 1
                    : unit & (Rdna4 | Cdna5) ? 2
                                             : 64 / (op.size * op.blocks);
  unsigned run = op.depth / groups;
  if (unit == Rdna4 && getBits(element) == 16)
    run = 4;
  if (unit == Cdna5)
    run = std::min(run, getBits(element) < 8 ? 32u : 8u);
  if (op.a == Chosen && getBits(element) == 8)
    run = 16;
  unsigned item = k % run + k / (run * groups) * run, group = k / run % groups;
  if (unit == Cdna5)
    return {item + block * op.depth / groups, op.size * group};
  return {item, op.size * (block + op.blocks * group)};
}

Place ck::sim::locateSum(const MatrixOp &op, MatrixUnit unit, unsigned block,
                         unsigned row) {
  if (unit == Rdna3)
    return {row / 2, 16 * (row % 2)};
  if (unit & (Rdna4 | Cdna5))
    return {row % 8 + 8 * block, 16 * (row / 8)};
  if (op.d == Float64)
    return {row / 4, 16 * (row % 4) + op.size * block};
  // Runs of four rows, block after block, are dealt out likewise.
  unsigned groups = 64 / op.size;
  unsigned run = (block * op.size + row) / 4;
  return {row % 4 + run / groups * 4, op.size * (run % groups)};
}
