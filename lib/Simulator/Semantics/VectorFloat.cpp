//===- VectorFloat.cpp - Floating-point vector opcodes --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"

using namespace ck::sim;

template <typename T>
static bool isNan(T value) {
  return std::isnan(widen(value));
}

/// In these, the first of two NaNs wins. The host would take the one that the
/// compiler put first, which may differ from lane to lane.
template <typename T>
static T sum(T a, T b) {
  return a + (isNan(a) ? a : b);
}
template <typename T>
static T product(T a, T b) {
  return a * (isNan(a) ? a : b);
}

template <typename T>
static T fusedMultiplyAdd(T a, T b, T c) {
  // A double holds the product of halves exactly, and enough of the sum.
  if constexpr (std::is_same_v<T, F16>)
    return F16(sum<F64>(product<F64>(a, b), c));
  else
    return std::fma(a, b, c);
}

/// IEEE 754-2019's minimum and maximum, in which a NaN wins.
template <typename T>
static T minimum(T a, T b) {
  return isNan(a) || isNan(b) ? T(NAN) : minNumber(a, b);
}
template <typename T>
static T maximum(T a, T b) {
  return isNan(a) || isNan(b) ? T(NAN) : maxNumber(a, b);
}

template <typename T>
static T median(T a, T b, T c) {
  if (isNan(a) || isNan(b) || isNan(c))
    return minNumber(minNumber(a, b), c);
  return maxNumber(minNumber(a, b), minNumber(maxNumber(a, b), c));
}

/// Returns the bit that stands for the value's class in v_cmp_class's mask.
template <typename T>
static unsigned classify(T value) {
  constexpr unsigned kBits = sizeof(T) * 8;
  constexpr U64 kExponent = U64(getExponentMask(kTypeOf<T>))
                            << (kBits == 64 ? 32 : 0);
  constexpr U64 kQuietBit = kExponent >> 1 & ~kExponent;
  U64 magnitude = toBits(value) & lowBits(kBits - 1);
  if (magnitude > kExponent)
    return magnitude & kQuietBit ? 1 : 0;
  // Zero, denormal, normal or infinite.
  unsigned rank = (magnitude != 0) + ((magnitude & kExponent) != 0) +
                  (magnitude == kExponent);
  return toBits(value) >> (kBits - 1) ? 5 - rank : 6 + rank;
}

template <typename T>
static T getFraction(T value) {
  T belowOne = fromBits<T>(toBits(T(1)) - 1);
  T fraction = T(widen(value) - std::floor(widen(value)));
  return fraction > belowOne ? belowOne : fraction;
}

template <typename T>
static int getFrexpExponent(T value) {
  auto wide = widen(value);
  return std::isfinite(wide) && wide != 0 ? std::ilogb(wide) + 1 : 0;
}

/// Adds the opcodes that exist for f16, f32 and f64.
template <typename T>
static void addCommon(VectorTable &table, StringRef type) {
  using Exponent = std::conditional_t<sizeof(T) == 2, I16, I32>;
  table.add("v_add_" + type, [](T a, T b) { return sum(a, b); });
  table.add("v_mul_" + type, [](T a, T b) { return product(a, b); });
  VectorOp fma =
      lanewise([](T a, T b, T c) { return fusedMultiplyAdd(a, b, c); });
  for (StringRef name : {"v_fma_", "v_fmac_", "v_fmaak_", "v_fmamk_"})
    table.add(name + type, fma);
  table.add("v_min_" + type + " v_min_num_" + type,
            [](T a, T b) { return minNumber(a, b); });
  table.add("v_max_" + type + " v_max_num_" + type,
            [](T a, T b) { return maxNumber(a, b); });
  table.add("v_minimum_" + type, [](T a, T b) { return minimum(a, b); });
  table.add("v_maximum_" + type, [](T a, T b) { return maximum(a, b); });
  table.add("v_floor_" + type, [](T a) { return T(std::floor(widen(a))); });
  table.add("v_ceil_" + type, [](T a) { return T(std::ceil(widen(a))); });
  table.add("v_trunc_" + type, [](T a) { return T(std::trunc(widen(a))); });
  table.add("v_rndne_" + type, [](T a) { return T(__builtin_roundeven(a)); });
  table.add("v_fract_" + type, [](T a) { return getFraction(a); });
  table.add("v_ldexp_" + type,
            [](T a, Exponent by) { return T(std::ldexp(widen(a), by)); });
  table.add("v_frexp_mant_" + type,
            [](T a) { return T(std::ldexp(widen(a), -getFrexpExponent(a))); });
  table.add("v_frexp_exp_i" + Twine(sizeof(Exponent) * 8) + "_" + type,
            [](T a) { return Exponent(getFrexpExponent(a)); });
  table.add("v_div_fixup_" + type, [](T q, T d, T n) {
    return T(fixUpQuotient(widen(q), widen(d), widen(n)));
  });

  table.add("v_cmp_class_" + type,
            [](T a, U16 mask) { return hasLane(mask, classify(a)); });
  VectorOp compare = lanewise(
      [](T a, T b, Immediate holds) { return satisfies(a, b, holds.value); });
  // The order is that of the predicates' bits.
  U32 predicate = 0;
  for (StringRef name : {"f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u",
                         "nge", "nlg", "ngt", "nle", "neq", "nlt"})
    table.add("v_cmp_" + name + "_" + type, compare.with(predicate++));
  table.add("v_cmp_t_" + type + " v_cmp_tru_" + type, compare.with(predicate));
}

/// Adds the opcodes that exist for f16 and f32.
template <typename T>
static void addNarrow(VectorTable &table, StringRef type) {
  table.add("v_sub_" + type, [](T a, T b) { return T(a - b); });
  table.add("v_subrev_" + type, [](T a, T b) { return T(b - a); });
  VectorOp mad = lanewise(
      [](T a, T b, T c) { return T(flushDenormal(product(a, b)) + c); });
  for (StringRef name : {"v_mad_", "v_mac_", "v_madak_", "v_madmk_"})
    table.add(name + type, mad.flushing());
  table.add("v_min3_" + type + " v_min3_num_" + type,
            [](T a, T b, T c) { return minNumber(minNumber(a, b), c); });
  table.add("v_max3_" + type + " v_max3_num_" + type,
            [](T a, T b, T c) { return maxNumber(maxNumber(a, b), c); });
  table.add("v_med3_" + type + " v_med3_num_" + type,
            [](T a, T b, T c) { return median(a, b, c); });
  table.add("v_minmax_" + type + " v_minmax_num_" + type,
            [](T a, T b, T c) { return maxNumber(minNumber(a, b), c); });
  table.add("v_maxmin_" + type + " v_maxmin_num_" + type,
            [](T a, T b, T c) { return minNumber(maxNumber(a, b), c); });
  table.add("v_minimum3_" + type,
            [](T a, T b, T c) { return minimum(minimum(a, b), c); });
  table.add("v_maximum3_" + type,
            [](T a, T b, T c) { return maximum(maximum(a, b), c); });
  table.add("v_minimummaximum_" + type,
            [](T a, T b, T c) { return maximum(minimum(a, b), c); });
  table.add("v_maximumminimum_" + type,
            [](T a, T b, T c) { return minimum(maximum(a, b), c); });
}

template <typename T>
static void addDivisionSteps(VectorTable &table, StringRef type) {
  table.add("v_div_scale_" + type,
            [](T a, T d, T n) { return scaleForDivision(a, d, n); });
  table.add("v_div_fmas_" + type, [](T a, T b, T c, bool scaled) {
    return fmaAndUnscale(a, b, c, scaled);
  });
}

/// Rounds once. An f64 holds the product exactly, and the sum is rounded to odd
/// on its way, which makes no false tie.
static BF16 fusedMultiplyAdd(BF16 a, BF16 b, BF16 c) {
  F64 exact = product<F64>(widen(a), widen(b)), addend = widen(c);
  F64 total = sum(exact, addend), part = total - exact;
  F64 error = (exact - (total - part)) + (addend - part);
  auto nearest = F32(total);
  if (total != nearest)
    error = total - nearest;
  U32 bits = toBits(nearest);
  if (std::isfinite(nearest) && error != 0 && !(bits & 1))
    bits += std::signbit(error) == std::signbit(nearest) ? 1 : -1;
  return narrow<BF16>(fromBits<F32>(bits));
}

static void addBrainFloat(VectorTable &table) {
  auto add = [&](StringRef name, auto function) {
    table.add(name, lanewise(function).ignoringMode());
  };
  add("v_add_bf16",
      [](BF16 a, BF16 b) { return narrow<BF16>(sum(widen(a), widen(b))); });
  add("v_mul_bf16",
      [](BF16 a, BF16 b) { return fusedMultiplyAdd(a, b, BF16{0x8000}); });
  add("v_fma_bf16",
      [](BF16 a, BF16 b, BF16 c) { return fusedMultiplyAdd(a, b, c); });
  add("v_min_num_bf16", [](BF16 a, BF16 b) {
    return narrow<BF16>(minNumber(widen(a), widen(b)));
  });
  add("v_max_num_bf16", [](BF16 a, BF16 b) {
    return narrow<BF16>(maxNumber(widen(a), widen(b)));
  });
  table.add("v_fma_mixlo_bf16 v_fma_mixhi_bf16", [](F32 a, F32 b, F32 c) {
    return narrow<BF16>(std::fma(a, b, c));
  });
}

void ck::sim::addFloatOps(VectorTable &table) {
  addBrainFloat(table);
  addCommon<F16>(table, "f16");
  addCommon<F32>(table, "f32");
  addCommon<F64>(table, "f64");
  addNarrow<F16>(table, "f16");
  addNarrow<F32>(table, "f32");
  addDivisionSteps<F32>(table, "f32");
  addDivisionSteps<F64>(table, "f64");

  static constexpr std::pair<StringRef, StringRef> kAliases[] = {
      {"v_fma_mix_f32", "v_fma_f32"},
      {"v_fma_mix_f32_bf16", "v_fma_f32"},
      {"v_mad_mix_f32", "v_mad_f32"},
      {"v_fma_legacy_f16", "v_fma_f16"},
      {"v_mad_legacy_f16", "v_mad_f16"},
      {"v_div_fixup_legacy_f16", "v_div_fixup_f16"}};
  for (auto [alias, name] : kAliases)
    table.add(alias, *table.find(name));
  table.add("v_fma_mixlo_f16 v_fma_mixhi_f16",
            [](F32 a, F32 b, F32 c) { return F16(std::fma(a, b, c)); });
  // In these, zero times anything is zero.
  table.add("v_mul_legacy_f32 v_mul_dx9_zero_f32",
            [](F32 a, F32 b) { return a == 0 || b == 0 ? 0 : a * b; });
  table.add("v_fma_legacy_f32 v_fmac_legacy_f32 v_fma_dx9_zero_f32 "
            "v_fmac_dx9_zero_f32",
            [](F32 a, F32 b, F32 c) {
              return a == 0 || b == 0 ? c : std::fma(a, b, c);
            });
  table.add("v_trig_preop_f64",
            [](F64 a, U32 segment) { return getTwoOverPiSegment(a, segment); });
}
