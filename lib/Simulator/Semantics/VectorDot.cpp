//===- VectorDot.cpp - Dot products within a lane -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"

using namespace ck::sim;

/// Bits 0 and 1 of `signs` say whether the elements of `a` and `b` are signed.
template <unsigned Bits>
[[gnu::always_inline]] static inline I64 sumProducts(U32 a, U32 b, U32 signs) {
  using Sum = std::conditional_t<Bits == 16, I64, I32>;
  auto get = [](U32 word, unsigned at, bool isSigned) -> Sum {
    I32 signBit = isSigned << (Bits - 1);
    return (I32(word >> at & U32(lowBits(Bits))) ^ signBit) - signBit;
  };
  Sum sum = 0;
  for (unsigned at = 0; at < 32; at += Bits)
    sum += get(a, at, signs & 1) * get(b, at, signs & 2);
  return sum;
}

template <typename T>
[[gnu::always_inline]] static inline F32 sumProducts(Pair<T> a, Pair<T> b,
                                                     F32 c) {
  return std::fma(widen(a.high), widen(b.high),
                  std::fma(widen(a.low), widen(b.low), c));
}

template <unsigned Bits>
static void addIntegerDots(VectorTable &table) {
  std::string dot = "v_dot" + std::to_string(32 / Bits);
  std::string bits = std::to_string(Bits);
  VectorOp mixed = lanewise([](U32 a, U32 b, I32 c, Immediate signs) {
    return Exact<I32>{c + sumProducts<Bits>(a, b, signs.value)};
  });
  table.add(dot + "_i32_iu" + bits, mixed.with("neg_lo"));
  table.add(dot + "_i32_i" + bits + " " + dot + "c_i32_i" + bits,
            [](U32 a, U32 b, I32 c) {
              return Exact<I32>{c + sumProducts<Bits>(a, b, 3)};
            });
  table.add(dot + "_u32_u" + bits, [](U32 a, U32 b, U32 c) {
    return Exact<U32>{c + sumProducts<Bits>(a, b, 0)};
  });
}

void ck::sim::addDotOps(VectorTable &table) {
  addIntegerDots<4>(table);
  addIntegerDots<8>(table);
  table.add("v_dot2_i32_i16 v_dot2c_i32_i16",
            [](Pair<I16> a, Pair<I16> b, I32 c) {
              return Exact<I32>{c + sumProducts<16>(toBits(a), toBits(b), 3)};
            });
  table.add("v_dot2_u32_u16", [](Pair<U16> a, Pair<U16> b, U32 c) {
    return Exact<U32>{c + sumProducts<16>(toBits(a), toBits(b), 0)};
  });

  table.add(
      "v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16",
      [](Pair<F16> a, Pair<F16> b, F32 c) { return sumProducts(a, b, c); });
  table.add(
      "v_dot2_f32_bf16 v_dot2c_f32_bf16 v_dot2acc_f32_bf16",
      [](Pair<BF16> a, Pair<BF16> b, F32 c) { return sumProducts(a, b, c); });
  table.add("v_dot2_f16_f16", [](Pair<F16> a, Pair<F16> b, F16 c) {
    return F16(sumProducts(a, b, c));
  });
  table.add("v_dot2_bf16_bf16", [](Pair<BF16> a, Pair<BF16> b, BF16 c) {
    return narrow<BF16>(sumProducts(a, b, widen(c)));
  });

  VectorOp float8 = lanewise([](U32 a, U32 b, F32 c, Immediate isBf8) {
    const SmallFloat &first = isBf8.value & 1 ? kE5M2 : kE4M3;
    const SmallFloat &second = isBf8.value & 2 ? kE5M2 : kE4M3;
    for (unsigned at = 0; at < 32; at += 8)
      c += first.decode(a >> at) * second.decode(b >> at);
    return c;
  });
  U32 formats = 0;
  for (StringRef types : {"fp8_fp8", "bf8_fp8", "fp8_bf8", "bf8_bf8"})
    table.add("v_dot4_f32_" + types, float8.with(formats++));
}
