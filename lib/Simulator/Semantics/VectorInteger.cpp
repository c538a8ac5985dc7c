//===- VectorInteger.cpp - Integer and bitwise vector opcodes -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"

#include "llvm/Support/MathExtras.h"

using namespace ck::sim;

static Flagged<Exact<U32>> withCarry(I64 sum) {
  return {{sum}, U64(sum) >> 32 != 0};
}

static I64 low24(U32 value) { return value & 0xffffff; }
static I64 signed24(U32 value) { return llvm::SignExtend32(value, 24); }

static void addArithmetic(VectorTable &table) {
  table.add("v_add_u32 v_add_nc_u32",
            [](U32 a, U32 b) { return Exact<U32>{I64(a) + b}; });
  table.add("v_sub_u32 v_sub_nc_u32",
            [](U32 a, U32 b) { return Exact<U32>{I64(a) - b}; });
  table.add("v_subrev_u32 v_subrev_nc_u32",
            [](U32 a, U32 b) { return Exact<U32>{I64(b) - a}; });
  table.add("v_add_i32 v_add_nc_i32",
            [](I32 a, I32 b) { return Exact<I32>{I64(a) + b}; });
  table.add("v_sub_i32 v_sub_nc_i32",
            [](I32 a, I32 b) { return Exact<I32>{I64(a) - b}; });
  table.add("v_add_u16 v_add_nc_u16",
            [](U16 a, U16 b) { return Exact<U16>{a + b}; });
  table.add("v_sub_u16 v_sub_nc_u16",
            [](U16 a, U16 b) { return Exact<U16>{a - b}; });
  table.add("v_subrev_u16", [](U16 a, U16 b) { return Exact<U16>{b - a}; });
  table.add("v_add_i16 v_add_nc_i16",
            [](I16 a, I16 b) { return Exact<I16>{a + b}; });
  table.add("v_sub_i16 v_sub_nc_i16",
            [](I16 a, I16 b) { return Exact<I16>{a - b}; });

  table.add("v_add_co_u32", [](U32 a, U32 b) { return withCarry(I64(a) + b); });
  table.add("v_sub_co_u32", [](U32 a, U32 b) { return withCarry(I64(a) - b); });
  table.add("v_subrev_co_u32",
            [](U32 a, U32 b) { return withCarry(I64(b) - a); });
  table.add("v_addc_co_u32 v_add_co_ci_u32",
            [](U32 a, U32 b, bool c) { return withCarry(I64(a) + b + c); });
  table.add("v_subb_co_u32 v_sub_co_ci_u32",
            [](U32 a, U32 b, bool c) { return withCarry(I64(a) - b - c); });
  table.add("v_subbrev_co_u32 v_subrev_co_ci_u32",
            [](U32 a, U32 b, bool c) { return withCarry(I64(b) - a - c); });

  table.add("v_add_nc_u64", [](U64 a, U64 b) { return a + b; });
  table.add("v_sub_nc_u64", [](U64 a, U64 b) { return a - b; });
  table.add("v_add3_u32", [](U32 a, U32 b, U32 c) { return a + b + c; });
  table.add("v_xad_u32", [](U32 a, U32 b, U32 c) { return (a ^ b) + c; });
  table.add("v_add_lshl_u32",
            [](U32 a, U32 b, U32 by) { return (a + b) << by % 32; });
  table.add("v_lshl_add_u32",
            [](U32 a, U32 by, U32 c) { return (a << by % 32) + c; });
  table.add("v_lshl_add_u64",
            [](U64 a, U32 by, U64 c) { return (a << by % 8) + c; });
  table.add("v_sad_u32", [](U32 a, U32 b, U32 c) {
    return Exact<U32>{std::abs(I64(a) - b) + c};
  });
  table.add("v_sad_u16", [](Pair<U16> a, Pair<U16> b, U32 c) {
    return Exact<U32>{I64(c) + std::abs(a.low - b.low) +
                      std::abs(a.high - b.high)};
  });
  table.add("v_sad_u8", [](U32 a, U32 b, U32 c) {
    I64 sum = c;
    for (unsigned at = 0; at < 32; at += 8)
      sum += std::abs(U8(a >> at) - U8(b >> at));
    return Exact<U32>{sum};
  });
  table.add("v_lerp_u8", [](U32 a, U32 b, U32 round) {
    U32 result = 0;
    for (unsigned at = 0; at < 32; at += 8)
      result |= (U8(a >> at) + U8(b >> at) + (round >> at & 1)) / 2 << at;
    return result;
  });
}

static void addProducts(VectorTable &table) {
  table.add("v_mul_lo_u16",
            [](U16 a, U16 b) { return Exact<U16>{I64(a) * b}; });
  table.add("v_mul_lo_u32", [](U32 a, U32 b) { return a * b; });
  table.add("v_mul_u64", [](U64 a, U64 b) { return a * b; });
  table.add("v_mad_u32", [](U32 a, U32 b, U32 c) { return a * b + c; });
  table.add("v_mad_nc_u64_u32",
            [](U32 a, U32 b, U64 c) { return U64(a) * b + c; });
  table.add("v_mad_nc_i64_i32",
            [](I32 a, I32 b, I64 c) { return U64(I64(a) * b) + c; });
  table.add("v_mul_hi_u32", [](U32 a, U32 b) { return U32(U64(a) * b >> 32); });
  table.add("v_mul_hi_i32", [](I32 a, I32 b) { return I32(I64(a) * b >> 32); });
  table.add("v_mul_u32_u24",
            [](U32 a, U32 b) { return Exact<U32>{low24(a) * low24(b)}; });
  table.add("v_mul_i32_i24",
            [](U32 a, U32 b) { return Exact<I32>{signed24(a) * signed24(b)}; });
  table.add("v_mul_hi_u32_u24",
            [](U32 a, U32 b) { return U32(low24(a) * low24(b) >> 32); });
  table.add("v_mul_hi_i32_i24",
            [](U32 a, U32 b) { return I32(signed24(a) * signed24(b) >> 32); });
  table.add("v_mad_u32_u24", [](U32 a, U32 b, U32 c) {
    return Exact<U32>{low24(a) * low24(b) + c};
  });
  table.add("v_mad_i32_i24", [](U32 a, U32 b, I32 c) {
    return Exact<I32>{signed24(a) * signed24(b) + c};
  });
  table.add("v_mad_u16 v_mad_legacy_u16",
            [](U16 a, U16 b, U16 c) { return Exact<U16>{I64(a) * b + c}; });
  table.add("v_mad_i16 v_mad_legacy_i16",
            [](I16 a, I16 b, I16 c) { return Exact<I16>{a * b + c}; });
  table.add("v_mad_u32_u16",
            [](U16 a, U16 b, U32 c) { return Exact<U32>{I64(a) * b + c}; });
  table.add("v_mad_i32_i16",
            [](I16 a, I16 b, I32 c) { return Exact<I32>{I64(a) * b + c}; });
  table.add("v_mad_u64_u32 v_mad_co_u64_u32", [](U32 a, U32 b, U64 c) {
    U64 sum = U64(a) * b + c;
    return Flagged<U64>{sum, sum < c};
  });
  // The flag is bit 64 of the sum, which is its true sign.
  table.add("v_mad_i64_i32 v_mad_co_i64_i32", [](I32 a, I32 b, I64 c) {
    I64 product = I64(a) * b;
    return Flagged<U64>{U64(product) + c, c < -product};
  });
}

/// Returns the byte that v_perm_b32's `selector` picks from `bytes`.
static U32 selectByte(U64 bytes, U8 selector) {
  if (selector < 8)
    return U8(bytes >> 8 * selector);
  if (selector < 12)
    return (bytes >> (16 * (selector - 8) + 15) & 1) * 0xff;
  return selector == 12 ? 0 : 0xff;
}

/// Bit `4 a + 2 b + c` of the table is the result for bits `a`, `b` and `c`.
static U32 applyTruthTable(U32 a, U32 b, U32 c, Immediate table) {
  U32 result = 0;
  for (unsigned row = 0; row < 8; ++row)
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) &
              -(table.value >> row & 1);
  return result;
}

static void addBitwise(VectorTable &table) {
  table.add(
      "v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
      [](U32 a) { return a; });
  table.add("v_mov_b16", [](U16 a) { return a; });
  table.add("v_mov_b64", [](U64 a) { return a; });
  table.add("v_cndmask_b32", [](U32 a, U32 b, bool c) { return c ? b : a; });
  table.add("v_cndmask_b16", [](U16 a, U16 b, bool c) { return c ? b : a; });
  table.add("v_not_b32", [](U32 a) { return ~a; });
  table.add("v_and_b32", [](U32 a, U32 b) { return a & b; });
  table.add("v_or_b32", [](U32 a, U32 b) { return a | b; });
  table.add("v_xor_b32", [](U32 a, U32 b) { return a ^ b; });
  table.add("v_xnor_b32", [](U32 a, U32 b) { return ~(a ^ b); });
  table.add("v_not_b16", [](U16 a) { return U16(~a); });
  table.add("v_and_b16", [](U16 a, U16 b) { return U16(a & b); });
  table.add("v_or_b16", [](U16 a, U16 b) { return U16(a | b); });
  table.add("v_xor_b16", [](U16 a, U16 b) { return U16(a ^ b); });
  table.add("v_or3_b32", [](U32 a, U32 b, U32 c) { return a | b | c; });
  table.add("v_xor3_b32", [](U32 a, U32 b, U32 c) { return a ^ b ^ c; });
  table.add("v_and_or_b32", [](U32 a, U32 b, U32 c) { return (a & b) | c; });
  table.add("v_lshl_or_b32",
            [](U32 a, U32 by, U32 c) { return a << by % 32 | c; });
  table.add("v_bfi_b32",
            [](U32 mask, U32 a, U32 b) { return (mask & a) | (~mask & b); });
  table.add("v_bitop3_b32", lanewise([](U32 a, U32 b, U32 c, Immediate truth) {
                              return applyTruthTable(a, b, c, truth);
                            }).with("bitop3"));
  table.add("v_bitop2_b32", lanewise([](U32 a, U32 b, Immediate truth) {
                              return applyTruthTable(a, b, 0, truth);
                            }).with("bitop3"));
  table.add("v_bitop3_b16", lanewise([](U16 a, U16 b, U16 c, Immediate truth) {
                              return U16(applyTruthTable(a, b, c, truth));
                            }).with("bitop3"));

  table.add("v_lshlrev_b16", [](U16 by, U16 a) { return U16(a << by % 16); });
  table.add("v_lshrrev_b16", [](U16 by, U16 a) { return U16(a >> by % 16); });
  table.add("v_ashrrev_i16", [](U16 by, I16 a) { return I16(a >> by % 16); });
  table.add("v_lshlrev_b32", [](U32 by, U32 a) { return a << by % 32; });
  table.add("v_lshrrev_b32", [](U32 by, U32 a) { return a >> by % 32; });
  table.add("v_ashrrev_i32", [](U32 by, I32 a) { return a >> by % 32; });
  table.add("v_lshlrev_b64", [](U32 by, U64 a) { return a << by % 64; });
  table.add("v_lshrrev_b64", [](U32 by, U64 a) { return a >> by % 64; });
  table.add("v_ashrrev_i64", [](U32 by, I64 a) { return a >> by % 64; });
  table.add("v_alignbit_b32", [](U32 a, U32 b, U16 by) {
    return U32((U64(a) << 32 | b) >> by % 32);
  });
  table.add("v_alignbyte_b32", [](U32 a, U32 b, U16 by) {
    return U32((U64(a) << 32 | b) >> by % 4 * 8);
  });

  table.add("v_bfe_u32", [](U32 a, U32 at, U32 width) {
    return a >> at % 32 & ((1u << width % 32) - 1);
  });
  table.add("v_bfe_i32", [](I32 a, U32 at, U32 width) {
    return width % 32 ? llvm::SignExtend32(a >> at % 32, width % 32) : 0;
  });
  table.add("v_bfm_b32", [](U32 width, U32 at) {
    return ((1u << width % 32) - 1) << at % 32;
  });
  table.add("v_bfrev_b32", [](U32 a) { return llvm::reverseBits(a); });
  table.add("v_bcnt_u32_b32",
            [](U32 a, U32 b) { return std::popcount(a) + b; });
  table.add("v_ffbl_b32 v_ctz_i32_b32", [](U32 a) { return findFirstOne(a); });
  table.add("v_ffbh_u32 v_clz_i32_u32",
            [](U32 a) { return countLeadingZeros(a); });
  table.add("v_ffbh_i32 v_cls_i32", [](I32 a) { return countLeadingSigns(a); });
  table.add("v_mbcnt_lo_u32_b32", [](U32 mask, U32 b, LaneIndex lane) {
    return std::popcount(mask & lowBits(lane.value)) + b;
  });
  table.add("v_mbcnt_hi_u32_b32", [](U32 mask, U32 b, LaneIndex lane) {
    return std::popcount(mask & lowBits(lane.value) >> 32) + b;
  });
  table.add("v_permlane_idx_gen_b32", [](U32 index, U32 width, LaneIndex lane) {
    return ((index % 64 & (width - 1)) + (lane.value & -width)) * 4;
  });
  table.add("v_prng_b32", [](U32 a) { return a << 1 ^ (a >> 31) * 197; });
  table.add("v_perm_b32", [](U32 a, U32 b, U32 selectors) {
    U32 result = 0;
    for (unsigned at = 0; at < 32; at += 8)
      result |= selectByte(U64(a) << 32 | b, selectors >> at) << at;
    return result;
  });
}

template <typename T>
static void addComparisons(VectorTable &table, StringRef type) {
  VectorOp op = lanewise(
      [](T a, T b, Immediate holds) { return satisfies(a, b, holds.value); });
  // The order is that of the predicates' bits.
  U32 predicate = 0;
  for (StringRef name : {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"})
    table.add("v_cmp_" + name + "_" + type, op.with(predicate++));
  table.add("v_min_" + type, [](T a, T b) { return std::min(a, b); });
  table.add("v_max_" + type, [](T a, T b) { return std::max(a, b); });
}

template <typename T>
static void addOrderings(VectorTable &table, StringRef type) {
  using std::max, std::min;
  addComparisons<T>(table, type);
  table.add("v_add_min_" + type,
            [](T a, T b, T c) { return min(saturate<T>(I64(a) + b), c); });
  table.add("v_add_max_" + type,
            [](T a, T b, T c) { return max(saturate<T>(I64(a) + b), c); });
  table.add("v_min3_" + type, [](T a, T b, T c) { return min(min(a, b), c); });
  table.add("v_max3_" + type, [](T a, T b, T c) { return max(max(a, b), c); });
  table.add("v_med3_" + type,
            [](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); });
  if constexpr (sizeof(T) == 4) {
    table.add("v_minmax_" + type,
              [](T a, T b, T c) { return max(min(a, b), c); });
    table.add("v_maxmin_" + type,
              [](T a, T b, T c) { return min(max(a, b), c); });
  }
}

void ck::sim::addIntegerOps(VectorTable &table) {
  addArithmetic(table);
  addProducts(table);
  addBitwise(table);
  addOrderings<U16>(table, "u16");
  addOrderings<I16>(table, "i16");
  addOrderings<U32>(table, "u32");
  addOrderings<I32>(table, "i32");
  addComparisons<U64>(table, "u64");
  addComparisons<I64>(table, "i64");
}
