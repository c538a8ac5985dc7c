//===- Matrix.cpp - MFMA and WMMA -----------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The operands are unpacked into arrays of items by lanes, in which a row or
// column of a matrix is contiguous. Float sums are a chain of FMAs in the order
// of k, which is not how every matrix unit rounds.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Matrix.h"
#include "Semantics/Numerics.h"
#include "Workgroup.h"

using namespace ck::sim;
using enum Element;

// Everything here becomes part of one function, built for the host's vectors.
#define CK_INLINE [[gnu::always_inline]] static inline

constexpr unsigned kMaxFactorItems = 128, kMaxSumItems = 32;

template <typename T, unsigned Count>
using Items = std::array<T, Count * kMaxLanes>;

template <typename T, typename Convert>
CK_INLINE void unpackWith(const Wave &wave, const Factor &factor, unsigned bits,
                          T *__restrict items, Convert convert) {

  unsigned lanes = factor.numLanes / 16 * 16;
  for (unsigned at = 0; at < factor.registers.count * 32;
       at += bits, items += kMaxLanes) {
    const Row &row = wave.registers[factor.registers.first + at / 32];
    if (at % 32 + bits <= 32) {
      for (size_t base = 0; base < lanes; base += 16)
        for (size_t lane = 0; lane < 16; ++lane)
          items[base + lane] = convert(row[base + lane] >> at % 32);
      continue;
    }
    const Row &next = wave.registers[factor.registers.first + at / 32 + 1];
    for (size_t lane = 0; lane < lanes; ++lane)
      items[lane] = convert((row[lane] | U64(next[lane]) << 32) >> at % 32);
  }
}

/// The commonest case, which compilers do not find the best shuffles for.
CK_INLINE void unpackHalves(const Wave &wave, const Factor &factor,
                            F32 *items) {
  using Words [[gnu::vector_size(32)]] = U16;
  using HalfVector [[gnu::vector_size(16)]] = F16;
  using FloatVector [[gnu::vector_size(32)]] = F32;
  const Row *rows = &wave.registers[factor.registers.first];
  size_t count = factor.registers.count, lanes = factor.numLanes;
  for (size_t reg = 0; reg < count; ++reg, items += 2 * kMaxLanes) {
    for (size_t lane = 0; lane < lanes; lane += 8) {
      Words words;
      memcpy(&words, &rows[reg][lane], sizeof words);
      words = __builtin_shufflevector(words, words, 0, 2, 4, 6, 8, 10, 12, 14,
                                      1, 3, 5, 7, 9, 11, 13, 15);
      HalfVector halves[2];
      memcpy(halves, &words, sizeof words);
      for (size_t half = 0; half < 2; ++half) {
        FloatVector floats = __builtin_convertvector(halves[half], FloatVector);
        memcpy(items + half * kMaxLanes + lane, &floats, sizeof floats);
      }
    }
  }
}

template <typename T>
CK_INLINE void unpack(const Wave &wave, const Factor &factor, T *items) {
  unsigned bits = getBits(factor.element);
  U32 mask = lowBits(bits);
  if (factor.values)
    return unpackWith(wave, factor, bits, items,
                      [&](U32 word) { return factor.values[word & mask]; });
  if constexpr (std::is_same_v<T, F64>) {
    unpackWith(wave, factor, 64, items,
               [](U64 word) { return fromBits<F64>(word); });
  } else if (factor.element == Float16 && factor.flushesDenormals) {
    unpackWith(wave, factor, 16, items, [](U32 word) {
      return F32(flushDenormal(fromBits<F16>(word)));
    });
  } else if (factor.element == Float16) {
    unpackHalves(wave, factor, items);
  } else if (factor.element == BFloat16) {
    U32 kept = factor.flushesDenormals ? getExponentMask(kTypeOf<BF16>) : ~0u;
    unpackWith(wave, factor, 16, items, [&](U32 word) {
      return fromBits<F32>((word & kept ? word : word & 0x8000) << 16);
    });
  } else if (bits == 32) {
    U32 kept = factor.element == Xf32 ? ~0u << 13 : ~0u;
    unpackWith(wave, factor, 32, items,
               [&](U32 word) { return fromBits<F32>(word & kept); });
  } else {
    // Floats hold these integers, and the sums of their products, exactly.
    I32 signBit = factor.isSigned << (bits - 1);
    unpackWith(wave, factor, bits, items, [&](U32 word) {
      return F32((I32(word & mask) ^ signBit) - signBit);
    });
  }
}

template <typename T>
static void negate(const MatrixOp &op, const Factor &factor, T *items) {
  for (unsigned place : factor.places)
    if (factor.negatedItems >> place / kMaxLanes % 2 & 1)
      for (T &item : llvm::MutableArrayRef(items + place, op.size))
        item = -item;
}

CK_INLINE void applyScales(const Wave &wave, const MatrixOp &op,
                           const Factor &factor, F64 *items) {
  const Scales &scales = *factor.scales;
  const U16 *places = factor.places.data();
  for (auto [word, lane, byte] : scales.places) {
    std::array<F64, 32> values;
    for (unsigned index = 0; index < op.size; ++index) {
      U32 bits = scales.first
                     ? wave.registers[*scales.first + word][lane + index]
                     : scales.uniform.get(wave);
      values[index] = scales.values[U8(bits >> 8 * byte)];
    }
    for (unsigned k = 0; k < scales.depth; ++k, ++places)
      for (size_t base = 0; base < op.size; base += 16)
        for (size_t index = 0; index < 16; ++index)
          items[*places + base + index] *= values[base + index];
  }
}

template <typename T>
CK_INLINE void loadSums(const Wave &wave, const Multiplication &mul,
                        T *__restrict sums) {
  Element element = mul.op->c;
  for (unsigned item = 0; item < mul.numSumItems; ++item, sums += kMaxLanes) {
    auto getRow = [&](unsigned index) -> const Row & {
      return wave.registers[mul.addend->first + index];
    };
    auto fill = [&](auto get) {
      for (size_t lane = 0; lane < kMaxLanes; ++lane)
        sums[lane] = get(lane);
    };
    if (element == Int32) {
      std::fill_n(sums, kMaxLanes, 0);
    } else if (element == Float32 && mul.addend) {
      fill([&, &row = getRow(item)](size_t at) {
        return fromBits<F32>(row[at]);
      });
    } else if (element == Float32) {
      std::fill_n(sums, kMaxLanes, fromBits<F32>(mul.constant));
    } else if (element == Float64) {
      fill([&](size_t at) {
        return fromBits<F64>(mul.addend
                                 ? getRow(2 * item)[at] |
                                       U64(getRow(2 * item + 1)[at]) << 32
                                 : mul.constant);
      });
    } else {
      unsigned shift = mul.sumShift + 16 * (item % mul.sumsPerRegister);
      fill([&](size_t at) {
        U32 bits = mul.addend ? getRow(item / mul.sumsPerRegister)[at] >> shift
                              : mul.constant;
        return element == Float16 ? widen(fromBits<F16>(bits))
                                  : widen(fromBits<BF16>(bits));
      });
    }
    if (mul.takesAbsoluteAddend)
      fill([&](size_t at) { return std::abs(sums[at]); });
    if (mul.negatesAddend)
      fill([&](size_t at) { return -sums[at]; });
  }
}

template <typename T>
CK_INLINE void storeSums(Wave &wave, const Multiplication &mul,
                         const T *__restrict sums) {
  Element element = mul.op->d;
  unsigned lanes = wave.size / 32 * 32;
  bool modeSaturates =
      mul.unit == Cdna5 && wave.getMode() & SaturateNarrowFloats;
  // An integer C is added only now. D may overlap it, so all of it is read
  // first.
  std::array<Row, kMaxSumItems> addends;
  if (element == Int32 && mul.addend)
    std::copy_n(&wave.registers[mul.addend->first], mul.numSumItems,
                addends.begin());
  else if (element == Int32)
    for (unsigned item = 0; item < mul.numSumItems; ++item)
      addends[item].fill(mul.constant);
  for (unsigned item = 0; item < mul.numSumItems; ++item, sums += kMaxLanes) {
    auto store = [&](unsigned index, auto get) {
      Row &row = wave.registers[mul.result.first + index];
      for (size_t lane = 0; lane < lanes; ++lane)
        row[lane] = get(lane, row[lane]);
    };
    if (element == Float32) {
      store(item, [&](size_t at, U32) { return toBits(F32(sums[at])); });
    } else if constexpr (std::is_same_v<T, F64>) {
      for (unsigned half = 0; half < 2; ++half)
        store(2 * item + half,
              [&](size_t at, U32) { return toBits(sums[at]) >> 32 * half; });
    } else if (element == Int32) {
      const Row &addend = addends[item];
      if (mul.saturates || modeSaturates)
        store(item, [&](size_t at, U32) {
          return saturate<I32>(I64(I32(addend[at])) + I32(sums[at]));
        });
      else
        store(item, [&](size_t at, U32) { return addend[at] + I32(sums[at]); });
    } else {
      unsigned shift = mul.sumShift + 16 * (item % mul.sumsPerRegister);
      store(item / mul.sumsPerRegister, [&](size_t at, U32 old) {
        U32 bits = element == Float16  ? toBits(F16(sums[at]))
                   : mul.unit == Cdna5 ? toBits(narrow<BF16>(sums[at]))
                                       : toBits(sums[at]) >> 16;
        U32 infinity =
            getExponentMask(element == Float16 ? kTypeOf<F16> : kTypeOf<BF16>);
        bits -= modeSaturates && (bits & 0x7fff) == infinity &&
                std::isfinite(sums[at]);
        return (old & ~(0xffffu << shift)) | bits << shift;
      });
    }
  }
}

/// Adds the products to the sums. Eight vectors of sums are in flight at once.
template <unsigned Size, typename T>
CK_INLINE void accumulate(const Multiplication &mul, const T *a, const T *b,
                          const void *addends, void *sums) {
  constexpr unsigned kWidth = std::min<unsigned>(Size, 32 / sizeof(T));
  constexpr unsigned kVectors = Size / kWidth;
  constexpr unsigned kRows = std::min(Size, 8 / kVectors);
  using Vector [[gnu::vector_size(kWidth * sizeof(T))]] = T;
  unsigned depth = mul.op->depth;
  for (unsigned row = 0; row < mul.rows.size(); row += kRows) {
    const U16 *aPlaces = &mul.factors[0].places[row / Size * depth];
    const U16 *bPlaces = &mul.factors[1].places[row / Size * depth];
    Vector partial[kRows][kVectors];
    for (unsigned i = 0; i < kRows; ++i)
      memcpy(partial[i], static_cast<const T *>(addends) + mul.rows[row + i],
             Size * sizeof(T));
    for (unsigned k = 0; k < depth; ++k) {
      const T *column = a + aPlaces[k] + row % Size;
      for (unsigned j = 0; j < kVectors; ++j) {
        Vector terms;
        memcpy(&terms, b + bPlaces[k] + j * kWidth, sizeof terms);
        for (unsigned i = 0; i < kRows; ++i)
          partial[i][j] = __builtin_elementwise_fma(column[i] - Vector(), terms,
                                                    partial[i][j]);
      }
    }
    for (unsigned i = 0; i < kRows; ++i)
      memcpy(static_cast<T *>(sums) + mul.rows[row + i], partial[i],
             Size * sizeof(T));
  }
}

template <typename T>
CK_INLINE void multiply(Wave &wave, const Multiplication &mul) {
  alignas(32) std::array<Items<T, kMaxFactorItems>, 2> items;
  alignas(32) Items<T, kMaxSumItems> sums;
  for (auto [factor, unpacked] : llvm::zip_equal(mul.factors, items)) {
    unpack(wave, factor, unpacked.data());
    if (factor.negatedItems)
      negate(*mul.op, factor, unpacked.data());
    if constexpr (std::is_same_v<T, F64>)
      if (factor.scales)
        applyScales(wave, *mul.op, factor, unpacked.data());
  }
  void *from = sums.data(), *to = sums.data();
  if (mul.sumsInPlace) {
    from = &wave.registers[mul.addend->first];
    to = &wave.registers[mul.result.first];
  } else {
    loadSums(wave, mul, sums.data());
  }
  if (mul.op->size == 32)
    accumulate<32>(mul, items[0].data(), items[1].data(), from, to);
  else if (mul.op->size == 16)
    accumulate<16>(mul, items[0].data(), items[1].data(), from, to);
  else
    accumulate<4>(mul, items[0].data(), items[1].data(), from, to);
  if (!mul.sumsInPlace)
    storeSums(wave, mul, sums.data());
}

CK_INLINE bool halvesAgree(const Wave &wave, const Multiplication &mul) {
  using Half [[gnu::vector_size(64)]] = U32;
  Half differences = {};
  for (const Factor &factor : mul.factors) {
    for (size_t reg = factor.registers.first; reg < factor.registers.end();
         ++reg) {
      Half halves[2];
      memcpy(halves, &wave.registers[reg], sizeof halves);
      differences |= halves[0] ^ halves[1];
    }
  }
  return !__builtin_reduce_or(differences);
}

/// gfx11 may take an element of A or B from either half of the wave.
static void reportHalves(Wave &wave, const Multiplication &mul) {
  for (const Factor &factor : mul.factors) {
    for (Register reg = factor.registers.first; reg < factor.registers.end();
         ++reg) {
      const Row &row = wave.registers[reg];
      unsigned lane =
          std::mismatch(&row[0], &row[16], &row[16]).first - &row[0];
      if (lane == 16)
        continue;
      return wave.group.report(wave, Fault::Ambiguous, lane + 16,
                               "needs " + getRegisterName(reg) +
                                   " to equal that of lane " + Twine(lane));
    }
  }
}

std::function<void(Wave &)> ck::sim::makeExecutor(Multiplication mul) {
  // A scaled factor can be beyond the range of an f32.
  auto run = mul.op->d == Float64 || mul.factors[0].scales
                 ? Vectorized<multiply<F64>>::call
                 : Vectorized<multiply<F32>>::call;
  return [run, mul = std::move(mul)](Wave &wave) {
    if (mul.unit == Rdna3 && wave.group.isChecked() &&
        !Vectorized<halvesAgree>::call(wave, mul))
      reportHalves(wave, mul);
    if (mul.unit == Cdna5 && !wave.isFullyActive() && wave.group.isChecked())
      wave.group.report(wave, Fault::Ambiguous, firstLane(~wave.getExec()),
                        "needs all lanes to be active");
    run(wave, mul);
  };
}
