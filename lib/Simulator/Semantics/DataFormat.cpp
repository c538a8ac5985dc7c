//===- DataFormat.cpp - Between registers and payloads --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CodeObject.h"
#include "Semantics/Numerics.h"
#include "Semantics/Transfer.h"

#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

namespace {
struct DataType {
  StringRef names;
  unsigned width;
  bool isSigned = false;
};

struct Transposition {
  StringRef names;
  unsigned waveSize;
  unsigned elementBits;
  unsigned rowLaneBits;
};
} // namespace

constexpr DataType kDataTypes[] = {
    {"byte ubyte b8 u8", 1}, {"sbyte i8", 1, true}, {"short ushort b16 u16", 2},
    {"sshort i16", 2, true}, {"dword b32", 4},      {"dwordx2 b64", 8},
    {"dwordx3 b96", 12},     {"dwordx4 b128", 16},  {"dwordx8 b256", 32},
    {"dwordx16 b512", 64}};

constexpr Transposition kTranspositions[] = {
    // gfx950.
    {"b64_tr_b16", 64, 16, 0b01100},
    {"b64_tr_b8", 64, 8, 0b01110},
    {"b96_tr_b6", 64, 6, 0b01111},
    {"b64_tr_b4", 64, 4, 0b01111},
    // RDNA4, and the figure in the CDNA5 guide's 10.9.2.
    {"tr_b128 tr16_b128", 32, 16, 0b00111},
    {"tr_b64", 32, 8, 0b00111},
    {"tr8_b64", 32, 8, 0b01011},
    {"tr6_b96", 32, 6, 0b11011},
    {"tr4_b64", 32, 4, 0b10111}};

std::optional<DataFormat> ck::sim::parseDataFormat(StringRef text,
                                                   const Decoder &decoder) {
  DataFormat format;
  if (const Transposition *row = llvm::find_if(
          kTranspositions,
          [&](const Transposition &row) { return isOneOf(text, row.names); });
      row != std::end(kTranspositions)) {
    if (row->waveSize != decoder.waveSize)
      return std::nullopt;
    format.transposedBits = row->elementBits;
    format.rowLaneBits = row->rowLaneBits;
    format.width = (row->elementBits << std::popcount(row->rowLaneBits)) / 8;
    return format;
  }
  for (StringRef word : llvm::split(text, '_')) {
    const DataType *type = llvm::find_if(kDataTypes, [&](const DataType &row) {
      return isOneOf(word, row.names);
    });
    if (type != std::end(kDataTypes)) {
      format.width = type->width;
      format.isSigned = type->isSigned;
    } else if (word == "d16" || word == "hi") {
      format.halves = word == "hi" ? HighHalf : LowHalf;
      format.clearsOtherHalf = decoder.kernel.codeObject->allowsEcc();
    } else {
      return std::nullopt;
    }
  }
  return format.width ? std::optional(format) : std::nullopt;
}

Register ck::sim::takeLoadDestination(Decoder &decoder,
                                      const DataFormat &format) {
  RegisterRange range = decoder.takeVectors(format.getNumRegisters());
  range.halves = format.clearsOtherHalf ? BothHalves : format.halves;
  return decoder.write(range).first;
}

Register ck::sim::takeStoreSource(Decoder &decoder, const DataFormat &format) {
  RegisterRange range = decoder.takeVectors(format.getNumRegisters());
  if (format.width < 4)
    range.halves = format.halves == HighHalf ? HighHalf : LowHalf;
  return decoder.read(range).first;
}

//===----------------------------------------------------------------------===//
// Registers to payload
//===----------------------------------------------------------------------===//

[[gnu::always_inline]] static inline void interleave(const Row *__restrict rows,
                                                     const DataFormat &format,
                                                     LaneData &__restrict data,
                                                     unsigned firstWord) {
  if (format.width == 16) {
    for (size_t lane = 0; lane < kMaxLanes; ++lane)
      for (size_t word = 0; word < 4; ++word)
        data[lane][word] = rows[word][lane];
    return;
  }
  unsigned shift = format.halves == HighHalf ? 16 : 0;
  U32 mask = lowBits(8 * format.width);
  for (size_t word = 0; word < format.getNumRegisters(); ++word)
    for (size_t lane = 0; lane < kMaxLanes; ++lane)
      data[lane][firstWord + word] = rows[word][lane] >> shift & mask;
}

void ck::sim::readRegisters(const Wave &wave, Register first,
                            const DataFormat &format, Payload &payload,
                            unsigned firstWord) {
  Vectorized<interleave>::call(&wave.registers[first], format, payload.bits,
                               firstWord);
  if (!wave.undefined)
    return;
  for (Register reg = first; reg < first + format.getNumRegisters(); ++reg) {
    if (wave.undefined->getLanes({reg}) & wave.getExec()) {
      payload.undefinedSource = reg;
      return Vectorized<interleave>::call(&wave.undefined->bits[first], format,
                                          payload.editUndefined(), firstWord);
    }
  }
}

//===----------------------------------------------------------------------===//
// Payload to registers
//===----------------------------------------------------------------------===//

/// Consecutive lanes receive the columns of each matrix in turn.
static void transpose(const DataFormat &format, LaneData &data,
                      unsigned waveSize) {
  unsigned bits = format.transposedBits, mask = format.rowLaneBits;
  unsigned count = format.width * 8 / bits;
  LaneData result = {};
  auto getBytes = [](std::array<U32, 4> &words) {
    return reinterpret_cast<U8 *>(words.data());
  };
  // `first` and `offset` count through the bits outside and inside the mask.
  for (unsigned base = 0, first = 0; base < waveSize;
       base += count, first = ((first | mask) + 1) & ~mask) {
    for (unsigned row = 0, offset = 0; row < count;
         ++row, offset = (offset - mask) & mask) {
      const U8 *from = getBytes(data[first | offset]);
      for (unsigned column = 0; column < count; ++column) {
        U8 *to = getBytes(result[base + column]) + row * bits / 8;
        // Two bytes hold any element, and lie within the lane's 16.
        U16 source = 0, target = 0;
        memcpy(&source, from + column * bits / 8, sizeof source);
        memcpy(&target, to, sizeof target);
        target |= (source >> column * bits % 8 & lowBits(bits))
                  << row * bits % 8;
        memcpy(to, &target, sizeof target);
      }
    }
  }
  data = result;
}

/// Moves the four words of eight lanes. The compiler's own code for this loads
/// two lanes at once, and so stalls on the separate stores that filled them.
[[gnu::always_inline]] static inline void
deinterleaveEight(const LaneData &data, Row *rows, size_t first) {
  using Four [[gnu::vector_size(16)]] = U32;
  using Eight [[gnu::vector_size(32)]] = U32;
  Eight words[4];
  for (size_t lane = 0; lane < 4; ++lane)
    words[lane] = __builtin_shufflevector(
        __builtin_bit_cast(Four, data[first + lane]),
        __builtin_bit_cast(Four, data[first + lane + 4]), 0, 1, 2, 3, 4, 5, 6,
        7);
  // Two perfect shuffles transpose the 4 by 4 words in each half.
  for (unsigned round = 0; round < 2; ++round) {
    Eight shuffled[4];
    for (size_t at = 0; at < 2; ++at) {
      shuffled[2 * at] = __builtin_shufflevector(words[at], words[at + 2], 0, 8,
                                                 1, 9, 4, 12, 5, 13);
      shuffled[2 * at + 1] = __builtin_shufflevector(
          words[at], words[at + 2], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    memcpy(words, shuffled, sizeof words);
  }
  for (size_t word = 0; word < 4; ++word)
    memcpy(&rows[word][first], &words[word], sizeof(Eight));
}

[[gnu::always_inline]] static inline void
deinterleave(const LaneData &__restrict data, const DataFormat &format,
             Row *__restrict rows, LaneMask lanes, unsigned waveSize) {
  if (format.width == 16 && lanes == lowBits(waveSize)) {
    for (size_t lane = 0; lane < waveSize; lane += 8)
      deinterleaveEight(data, rows, lane);
    return;
  }
  U32 signBit = format.isSigned ? 1u << (8 * format.width - 1) : 0;
  unsigned shift = format.halves == HighHalf ? 16 : 0;
  U32 filled = getBits(format.halves);
  U32 changed = format.clearsOtherHalf ? ~0u : filled;
  for (size_t word = 0; word < format.getNumRegisters(); ++word) {
    for (unsigned base = 0; base < waveSize; base += 32) {
      U32 half = lanes >> base;
      for (size_t lane = 0; lane < 32; ++lane) {
        U32 value = ((data[base + lane][word] ^ signBit) - signBit) << shift;
        U32 mask = -(half >> U32(lane) & 1) & changed;
        U32 &target = rows[word][base + lane];
        target = (target & ~mask) | (value & filled & mask);
      }
    }
  }
}

void ck::sim::writeRegisters(Wave &wave, Register first,
                             const DataFormat &format, Payload &payload) {
  LaneMask exec = wave.getExec();
  auto deliver = [&](LaneData &data, RegisterFile &file) {
    if (format.transposedBits)
      transpose(format, data, wave.size);
    Vectorized<deinterleave>::call(data, format, &file[first], exec, wave.size);
  };
  deliver(payload.bits, wave.registers);
  if (!wave.undefined)
    return;
  RegisterRange range = {first, format.getNumRegisters(),
                         format.clearsOtherHalf ? BothHalves : format.halves};
  if (!payload.hasUndefined)
    return wave.undefined->define(range, exec);
  deliver(payload.undefined, wave.undefined->bits);
  for (Register reg = first; reg < range.end(); ++reg)
    wave.undefined->update(reg, wave.current);
}
