//===- VectorConvert.cpp - Conversions between formats --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"
#include "Wave.h"

using namespace ck::sim;

template <typename T>
static T normalize(F64 value) {
  constexpr F64 kLargest = std::numeric_limits<T>::max();
  return toInteger<T>(
      std::max(__builtin_roundeven(value * kLargest), -kLargest));
}

template <typename T>
static U16 packBytes(I32 low, I32 high) {
  return U8(saturate<T>(low)) | U8(saturate<T>(high)) << 8;
}

static void addIeeeConversions(VectorTable &table) {
  table.add("v_cvt_f32_i32", [](I32 a) { return F32(a); });
  table.add("v_cvt_f32_u32", [](U32 a) { return F32(a); });
  table.add("v_cvt_f64_i32", [](I32 a) { return F64(a); });
  table.add("v_cvt_f64_u32", [](U32 a) { return F64(a); });
  table.add("v_cvt_f16_i16", [](I16 a) { return F16(F32(a)); });
  table.add("v_cvt_f16_u16", [](U16 a) { return F16(F32(a)); });
  for (U32 byte = 0; byte < 4; ++byte)
    table.add("v_cvt_f32_ubyte" + Twine(byte),
              lanewise([](U32 a, Immediate at) {
                return F32(U8(a >> at.value));
              }).with(8 * byte));
  table.add("v_cvt_off_f32_i4",
            [](U32 a) { return F32(llvm::SignExtend32(a, 4)) / 16; });

  table.add("v_cvt_i32_f32", [](F32 a) { return toInteger<I32>(a); });
  table.add("v_cvt_u32_f32", [](F32 a) { return toInteger<U32>(a); });
  table.add("v_cvt_i32_f64", [](F64 a) { return toInteger<I32>(a); });
  table.add("v_cvt_u32_f64", [](F64 a) { return toInteger<U32>(a); });
  table.add("v_cvt_i16_f16", [](F16 a) { return toInteger<I16>(a); });
  table.add("v_cvt_u16_f16", [](F16 a) { return toInteger<U16>(a); });
  table.add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
            [](F32 a) { return toInteger<I32>(std::floor(a)); });
  table.add("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
            [](F32 a) { return toInteger<I32>(std::floor(a + 0.5)); });
  table.add("v_cvt_norm_i16_f16", [](F16 a) { return normalize<I16>(a); });
  table.add("v_cvt_norm_u16_f16", [](F16 a) { return normalize<U16>(a); });
  table.add("v_cvt_i32_i16", [](I16 a) { return I32(a); });
  table.add("v_cvt_u32_u16", [](U16 a) { return U32(a); });

  table.add("v_cvt_f16_f32", [](F32 a) { return F16(a); });
  table.add("v_cvt_f32_f16", [](F16 a) { return F32(a); });
  table.add("v_cvt_hi_f32_f16", [](Pair<F16> a) { return F32(a.high); });
  table.add("v_cvt_f32_bf16", [](BF16 a) { return widen(a); });
  table.add("v_cvt_f32_f64", [](F64 a) { return F32(a); });
  table.add("v_cvt_f64_f32", [](F32 a) { return F64(a); });
}

static void addPackingConversions(VectorTable &table) {
  table.add("v_pack_b32_f16", [](F16 a, F16 b) { return Pair<F16>{a, b}; });
  table.add("v_cvt_pk_f16_f32",
            [](F32 a, F32 b) { return Pair<F16>{F16(a), F16(b)}; });
  table.add("v_cvt_pk_bf16_f32", [](F32 a, F32 b) {
    return Pair<BF16>{narrow<BF16>(a), narrow<BF16>(b)};
  });
  table.add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", [](F32 a, F32 b) {
    return Pair<F16>{narrowTowardZero(a), narrowTowardZero(b)};
  });
  table.add("v_cvt_pk_i16_i32", [](I32 a, I32 b) {
    return Pair<I16>{saturate<I16>(a), saturate<I16>(b)};
  });
  table.add("v_cvt_pk_u16_u32", [](U32 a, U32 b) {
    return Pair<U16>{saturate<U16>(a), saturate<U16>(b)};
  });
  table.add("v_cvt_pk_i16_f32", [](F32 a, F32 b) {
    return Pair<I16>{toInteger<I16>(a), toInteger<I16>(b)};
  });
  table.add("v_cvt_pk_u16_f32", [](F32 a, F32 b) {
    return Pair<U16>{toInteger<U16>(a), toInteger<U16>(b)};
  });
  table.add("v_cvt_pknorm_i16_f32 v_cvt_pk_norm_i16_f32", [](F32 a, F32 b) {
    return Pair<I16>{normalize<I16>(a), normalize<I16>(b)};
  });
  table.add("v_cvt_pknorm_u16_f32 v_cvt_pk_norm_u16_f32", [](F32 a, F32 b) {
    return Pair<U16>{normalize<U16>(a), normalize<U16>(b)};
  });
  table.add("v_cvt_pk_u8_f32", [](F32 a, U32 byte, U32 old) {
    unsigned at = byte % 4 * 8;
    return (old & ~(0xffu << at)) | U32(toInteger<U8>(__builtin_roundeven(a)))
                                        << at;
  });
  table.add("v_sat_pk_u8_i16",
            [](Pair<I16> a) { return packBytes<U8>(a.low, a.high); });
  table.add("v_ashr_pk_i8_i32", [](I32 a, I32 b, U32 by) {
    return packBytes<int8_t>(a >> by % 32, b >> by % 32);
  });
  table.add("v_ashr_pk_u8_i32", [](I32 a, I32 b, U32 by) {
    return packBytes<U8>(a >> by % 32, b >> by % 32);
  });
}

/// The Immediate of the opcodes below is an index into this.
constexpr const SmallFloat *kFormats[] = {&kE4M3, &kE5M2, &kE2M1, &kE4M3Fnuz,
                                          &kE5M2Fnuz};

/// Only the exponent of a scale operand counts.
static F64 getScale(U32 bits) { return decodeScale(bits >> 23); }

template <typename T>
static T decode(U32 bits, Immediate format, F64 scale = 1) {
  return narrow<T>(kFormats[format.value]->decode(bits) * scale);
}

template <typename T>
static Pair<T> decodePair(U32 bits, Immediate format, F64 scale = 1) {
  return {decode<T>(bits, format, scale),
          decode<T>(bits >> kFormats[format.value]->getBits(), format, scale)};
}

static U32 encodePair(F64 low, F64 high, Immediate index, Mode mode,
                      F64 scale = 1) {
  const SmallFloat &format = *kFormats[index.value];
  bool saturating = mode.value & SaturateNarrowFloats;
  return format.encode(low / scale, saturating) |
         format.encode(high / scale, saturating) << format.getBits();
}

/// Adds gfx950's conversions of two `T`s to and from `Packed`.
template <typename T, typename Packed>
static void addScaledPairs(VectorTable &table, StringRef wide, StringRef name,
                           U32 index) {
  table.add("v_cvt_scalef32_pk_" + wide + "_" + name,
            lanewise([](Packed a, U32 scale, Immediate format) {
              return decodePair<T>(a, format, getScale(scale));
            }).with(index));
  VectorOp encode;
  if constexpr (sizeof(T) == 4)
    encode = lanewise([](T a, T b, U32 scale, Immediate format, Mode mode) {
      return Packed(encodePair(a, b, format, mode, getScale(scale)));
    });
  else
    encode = lanewise([](Pair<T> a, U32 scale, Immediate format, Mode mode) {
      return Packed(encodePair(widen(a.low), widen(a.high), format, mode,
                               getScale(scale)));
    });
  table.add("v_cvt_scalef32_pk_" + name + "_" + wide, encode.with(index));
}

template <typename Packed>
static void addScaledPairs(VectorTable &table, StringRef name, U32 index) {
  addScaledPairs<F32, Packed>(table, "f32", name, index);
  addScaledPairs<F16, Packed>(table, "f16", name, index);
  addScaledPairs<BF16, Packed>(table, "bf16", name, index);
}

/// A name's `suffix` tells apart what one mnemonic means on different chips.
static void addFloat8(VectorTable &table, StringRef name, StringRef suffix,
                      U32 index) {
  table.add("v_cvt_f32_" + name + suffix, lanewise([](U8 a, Immediate format) {
                                            return decode<F32>(a, format);
                                          }).with(index));
  table.add("v_cvt_pk_f32_" + name + suffix,
            lanewise([](U16 a, Immediate format) {
              return decodePair<F32>(a, format);
            }).with(index));
  table.add("v_cvt_pk_" + name + "_f32" + suffix,
            lanewise([](F32 a, F32 b, Immediate format, Mode mode) {
              return U16(encodePair(a, b, format, mode));
            }).with(index));
  if (!suffix.empty())
    return;
  table.add("v_cvt_f16_" + name, lanewise([](U8 a, Immediate format) {
                                   return decode<F16>(a, format);
                                 }).with(index));
  table.add("v_cvt_pk_f16_" + name, lanewise([](U16 a, Immediate format) {
                                      return decodePair<F16>(a, format);
                                    }).with(index));
  table.add("v_cvt_pk_" + name + "_f16",
            lanewise([](Pair<F16> a, Immediate format, Mode mode) {
              return U16(encodePair(a.low, a.high, format, mode));
            }).with(index));
  table.add("v_cvt_scalef32_f32_" + name,
            lanewise([](U8 a, U32 scale, Immediate format) {
              return decode<F32>(a, format, getScale(scale));
            }).with(index));
  table.add("v_cvt_scalef32_f16_" + name,
            lanewise([](U8 a, U32 scale, Immediate format) {
              return decode<F16>(a, format, getScale(scale));
            }).with(index));
  addScaledPairs<U16>(table, name, index);
}

void ck::sim::addConversionOps(VectorTable &table) {
  addIeeeConversions(table);
  addPackingConversions(table);
  addFloat8(table, "fp8", "", 0);
  addFloat8(table, "bf8", "", 1);
  addScaledPairs<U8>(table, "fp4", 2);
  addFloat8(table, "fp8", ".fnuz", 3);
  addFloat8(table, "bf8", ".fnuz", 4);
  // On gfx1250, `clamp` chooses this format.
  table.add("v_cvt_f32_fp8.e5m3", [](U8 a) { return kE5M3.decode(a); });
  table.add("v_cvt_pk_fp8_f32.e5m3", [](F32 a, F32 b, Mode mode) {
    bool saturating = mode.value & SaturateNarrowFloats;
    return U16(U8(kE5M3.encode(a, saturating)) | kE5M3.encode(b, saturating)
                                                     << 8);
  });
}
