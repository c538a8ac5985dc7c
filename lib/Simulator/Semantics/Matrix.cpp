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

#include "Semantics/Decoder.h"
#include "Semantics/MatrixTable.h"
#include "Semantics/Numerics.h"
#include "Workgroup.h"

using namespace ck::sim;
using enum Element;

// Everything here becomes part of one function, built for the host's vectors.
#define CK_INLINE [[gnu::always_inline]] static inline

constexpr unsigned kMaxItems = 32;

template <typename T>
using Items = std::array<T, kMaxItems * kMaxLanes>;

namespace {
/// A or B.
struct Factor {
  RegisterRange registers;
  Element element;
  bool isSigned = true;
  bool flushesDenormals = false;
  /// The value of each bit pattern of a small float.
  const F32 *values = nullptr;
  /// The items, as bits of their index's parity, that are negated.
  U32 negatedItems = 0;
  /// For each block and k, an index into Items.
  std::vector<U16> places;
  /// How many lanes those refer to.
  unsigned numLanes = 0;

  /// Block scales: a vector register or a constant, and the byte of it.
  std::optional<Operand> scale;
  unsigned scaleByte = 0;
};

struct Multiplication {
  const MatrixOp *op;
  MatrixUnit unit;
  std::array<Factor, 2> factors;
  RegisterRange result;
  /// C is a constant unless it has registers.
  std::optional<RegisterRange> addend;
  U64 constant = 0;
  bool negatesAddend = false;
  bool takesAbsoluteAddend = false;
  /// For each block and row, an index into Items.
  std::vector<U16> rows;
  unsigned numSumItems = 0;
  /// Where a 16-bit sum lies: `sumsPerRegister` of them, from this bit.
  unsigned sumShift = 0;
  unsigned sumsPerRegister = 1;
  bool saturates = false;
  /// The registers of C and D are already the arrays that the sums need.
  bool sumsInPlace = false;
};
} // namespace

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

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
static void applyModifiers(const Wave &wave, const MatrixOp &op,
                           const Factor &factor, T *items) {
  for (unsigned at = 0; at < factor.places.size(); ++at) {
    unsigned place = factor.places[at];
    for (unsigned index = 0; index < op.size; ++index) {
      T &item = items[place + index];
      if (factor.negatedItems >> place / kMaxLanes % 2 & 1)
        item = -item;
      if (!factor.scale)
        continue;
      const Operand &scale = *factor.scale;
      U32 word = scale.integer;
      if (scale.isRegister())
        word =
            scale.isVector()
                ? wave.registers[scale.range.first][index + op.size * (at / 32)]
                : wave.registers.get(scale.range);
      item *= decodeScale(word >> 8 * factor.scaleByte);
    }
  }
}

template <typename T>
CK_INLINE void loadSums(const Wave &wave, const Multiplication &mul,
                        T *__restrict sums) {
  Element element = mul.op->d;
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
  // An integer C is added only now. D may overlap it, so all of it is read
  // first.
  std::array<Row, kMaxItems> addends;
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
      if (mul.saturates)
        store(item, [&](size_t at, U32) {
          return saturate<I32>(I64(I32(addend[at])) + I32(sums[at]));
        });
      else
        store(item, [&](size_t at, U32) { return addend[at] + I32(sums[at]); });
    } else {
      unsigned shift = mul.sumShift + 16 * (item % mul.sumsPerRegister);
      store(item / mul.sumsPerRegister, [&](size_t at, U32 old) {
        U32 bits =
            element == Float16 ? toBits(F16(sums[at])) : toBits(sums[at]) >> 16;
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
  alignas(32) std::array<Items<T>, 2> items;
  alignas(32) Items<T> sums;
  for (auto [factor, unpacked] : llvm::zip_equal(mul.factors, items)) {
    unpack(wave, factor, unpacked.data());
    if (factor.scale || factor.negatedItems)
      applyModifiers(wave, *mul.op, factor, unpacked.data());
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

/// gfx11 may take an element of A or B from either half of the wave.
static void checkHalvesAgree(Wave &wave, const Multiplication &mul) {
  for (const Factor &factor : mul.factors) {
    for (Register reg = factor.registers.first; reg < factor.registers.end();
         ++reg) {
      const Row &row = wave.registers[reg];
      U32 differences = 0;
      for (size_t lane = 0; lane < 16; ++lane)
        differences |= row[lane] ^ row[lane + 16];
      if (!differences)
        continue;
      unsigned lane =
          std::mismatch(&row[0], &row[16], &row[16]).first - &row[0];
      return wave.group.report(wave, Fault::Ambiguous, lane + 16,
                               "needs " + getRegisterName(reg) +
                                   " to equal that of lane " + Twine(lane));
    }
  }
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

template <const SmallFloat &Format>
static const F32 *getValues() {
  static const std::array<F32, 256> values = [] {
    std::array<F32, 256> values;
    for (auto [bits, value] : llvm::enumerate(values))
      value = Format.decode(bits);
    return values;
  }();
  return values.data();
}

static const F32 *getValues(Element element, bool isFnuz) {
  switch (element) {
  case Fp8:
    return isFnuz ? getValues<kE4M3Fnuz>() : getValues<kE4M3>();
  case Bf8:
    return isFnuz ? getValues<kE5M2Fnuz>() : getValues<kE5M2>();
  case Fp6:
    return getValues<kE2M3>();
  case Bf6:
    return getValues<kE3M2>();
  case Fp4:
    return getValues<kE2M1>();
  default:
    return nullptr;
  }
}

/// Returns the lane of B that `lane` reads under a `blgp` pattern.
static unsigned applyLanePattern(unsigned lane, unsigned pattern) {
  if (pattern >= 4)
    return lane % 16 + 16 * (pattern - 4);
  if (pattern == 3)
    return (lane + 16) % 64;
  return pattern ? lane % 32 + 32 * (pattern - 1) : lane;
}

static void decodeFactors(Decoder &decoder, Multiplication &mul) {
  const MatrixOp &op = *mul.op;
  unsigned cbsz = decoder.takeNumber("cbsz").value_or(0);
  unsigned abid = decoder.takeNumber("abid").value_or(0);
  unsigned blgp = decoder.takeNumber("blgp").value_or(0);
  std::array elements = {op.a, op.b};
  if (op.a == Chosen) {
    auto choose = [&](unsigned &format) {
      if (format > 4)
        decoder.reject();
      return Element(unsigned(Fp8) + std::exchange(format, 0) % 5);
    };
    elements = {choose(cbsz), choose(blgp)};
  }
  // A group of lanes that these move must not be split.
  if (1u << cbsz > op.blocks || abid >> cbsz || (blgp > 2 && op.size > 16))
    return decoder.reject();

  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    factor.element = elements[index];
    factor.values =
        getValues(factor.element, decoder.chip.architecture.fnuzFloat8);
    factor.flushesDenormals =
        mul.unit == Cdna2 || (mul.unit == Rdna3 && factor.element == BFloat16);
    unsigned lastItem = 0;
    for (unsigned block = 0; block < op.blocks; ++block) {
      for (unsigned k = 0; k < op.depth; ++k) {
        unsigned from = index == 0 ? (block >> cbsz << cbsz) + abid : block;
        auto [item, lane] = locateFactor(op, mul.unit, factor.element, from, k);
        factor.places.push_back(item * kMaxLanes +
                                applyLanePattern(lane, index == 1 ? blgp : 0));
        lastItem = std::max(lastItem, item);
        factor.numLanes = std::max<unsigned>(
            factor.numLanes,
            llvm::alignTo(factor.places.back() % kMaxLanes + op.size, 16));
      }
    }
    factor.registers = decoder.read(
        decoder.takeVectors((lastItem + 1) * getBits(factor.element) / 32));
  }
}

static void decodeSums(Decoder &decoder, Multiplication &mul) {
  const MatrixOp &op = *mul.op;
  for (unsigned block = 0; block < op.blocks; ++block) {
    for (unsigned row = 0; row < op.size; ++row) {
      auto [item, lane] = locateSum(op, mul.unit, block, row);
      mul.rows.push_back(item * kMaxLanes + lane);
      mul.numSumItems = std::max(mul.numSumItems, item + 1);
    }
  }
  Type type = op.d == Float64    ? kTypeOf<F64>
              : op.d == Float16  ? kTypeOf<F16>
              : op.d == BFloat16 ? kTypeOf<BF16>
                                 : kTypeOf<F32>;
  if (type.bits == 16 && mul.unit == Rdna4) {
    mul.sumsPerRegister = 2;
  } else if (type.bits == 16) {
    mul.sumShift = decoder.takeBits("op_sel") & 4 ? 16 : 0;
    mul.result.halves = mul.sumShift ? HighHalf : LowHalf;
  }
  Operand addend = decoder.takeOperand();
  addend.range.halves = mul.result.halves;
  if (addend.isVector())
    mul.addend = decoder.read(addend.range);
  mul.constant = encodeConstant(addend, type);
  // This also rejects WMMA in a wave of 64, which has fewer registers.
  unsigned count = mul.numSumItems * (type.bits / 64 + 1) / mul.sumsPerRegister;
  if (mul.result.count != count ||
      (addend.isRegister() && addend.range.count != count))
    decoder.reject();
}

static void decodeModifiers(Decoder &decoder, Multiplication &mul) {
  U32 negateLow = decoder.takeBits("neg_lo");
  U32 negateHigh = decoder.takeBits("neg_hi");
  negateLow |= decoder.takeBits("neg");
  if (mul.op->d != Int32) {
    mul.negatesAddend = negateLow & 4;
    mul.takesAbsoluteAddend = negateHigh & 4;
  } else {
    mul.saturates = decoder.takeFlag("clamp");
  }
  bool isScaled = mul.op->name.contains("_scale_");
  U32 byteLow = isScaled ? decoder.takeBits("op_sel") : 0;
  U32 byteHigh = isScaled ? decoder.takeBits("op_sel_hi") : 0;
  for (auto [index, factor] : llvm::enumerate(mul.factors)) {
    if (mul.op->d != Int32)
      factor.negatedItems = (negateLow >> index & 1) | (negateHigh >> index & 1)
                                                           << 1;
    else if (mul.unit & (Rdna3 | Rdna4))
      factor.isSigned = negateLow >> index & 1;
    if (!isScaled)
      continue;
    Operand &scale = factor.scale.emplace(decoder.takeOperand());
    scale.integer = encodeConstant(scale, kTypeOf<F32>);
    if (scale.isRegister())
      decoder.read(scale.range);
    factor.scaleByte = (byteLow >> index & 1) | (byteHigh >> index & 1) << 1;
  }
}

bool ck::sim::decodeMatrix(Decoder &decoder) {
  Multiplication mul;
  mul.unit = decoder.chip.architecture.matrixUnit;
  mul.op = findMatrixOp(decoder.getMnemonic(), mul.unit);
  if (!mul.op)
    return false;
  mul.result = decoder.takeVectors();
  decodeFactors(decoder, mul);
  decodeSums(decoder, mul);
  decodeModifiers(decoder, mul);
  decoder.write(mul.result);
  if (mul.op->d == Float32 && mul.addend && !mul.factors[0].scale &&
      !mul.negatesAddend && !mul.takesAbsoluteAddend) {
    int distance = std::abs(mul.addend->first - mul.result.first);
    mul.sumsInPlace = distance == 0 || distance >= mul.result.count;
  }

  Instruction &instruction = decoder.instruction;
  instruction.kind = InstructionClass::Matrix;
  instruction.crossLane = true;
  instruction.matrixCycles = mul.op->cycles;
  if (mul.op->a == Chosen && getBits(mul.factors[0].element) < 8 &&
      getBits(mul.factors[1].element) < 8)
    instruction.matrixCycles /= 2;
  // A scaled factor can be beyond the range of an f32.
  auto run = mul.op->d == Float64 || mul.factors[0].scale
                 ? Vectorized<multiply<F64>>::call
                 : Vectorized<multiply<F32>>::call;
  instruction.execute = [run, mul = std::move(mul)](Wave &wave) {
    if (mul.unit == Rdna3 && wave.group.isChecked())
      checkHalvesAgree(wave, mul);
    run(wave, mul);
  };
  return true;
}
