//===- BlockConvert.cpp - Scaled conversions of 8 or 16 values ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// These are gfx1250's v_cvt_scale_pk8 and its like (CDNA5 guide 7.6.3), whose
// operands are too wide for the table of vector opcodes.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Semantics/Numerics.h"

using namespace ck::sim;

namespace {
/// A lane's elements, in up to 16 registers and one to spare.
using Words = std::array<U32, 17>;

struct BlockConversion {
  const SmallFloat *narrowFormat = nullptr;
  Type wideType;
  bool widens = false;
  unsigned count = 0;
  RegisterRange result, source;
  /// The scales are a VGPR, or else `uniformScale`.
  std::optional<Register> scales;
  ScalarSource uniformScale;
  /// To widen: the first of the 16 lanes that hold the scales, and the byte
  /// that each half of the wave takes.
  unsigned scaleLane = 0;
  std::array<unsigned, 2> scaleBytes = {};

  void operator()(Wave &wave) const;
  U32 widenElement(U32 bits, F64 scale, bool saturating) const;
  U32 narrowElement(U32 bits, F64 scale, bool saturating) const;
};
} // namespace

U32 BlockConversion::widenElement(U32 bits, F64 scale, bool saturating) const {
  F64 exact = narrowFormat->decode(bits) * scale;
  if (wideType.bits == 32)
    return toBits(F32(exact));
  U32 result = wideType.kind == Type::Float ? toBits(F16(exact))
                                            : toBits(narrow<BF16>(exact));
  bool overflows =
      std::isfinite(exact) && (result & 0x7fff) == getExponentMask(wideType);
  return result - (saturating && overflows);
}

U32 BlockConversion::narrowElement(U32 bits, F64 scale, bool saturating) const {
  F64 value = wideType.bits == 32            ? fromBits<F32>(bits)
              : wideType.kind == Type::Float ? widen(fromBits<F16>(bits))
                                             : widen(fromBits<BF16>(bits));
  // Unlike the other conversions, these do not saturate an infinity.
  if (std::isinf(value) && saturating && narrowFormat->getBits() == 8)
    value = NAN;
  return narrowFormat->encode(value / scale, saturating);
}

void BlockConversion::operator()(Wave &wave) const {
  unsigned fromBits = narrowFormat->getBits(), toBits = wideType.bits;
  if (!widens)
    std::swap(fromBits, toBits);
  bool saturating = wave.getMode() & SaturateNarrowFloats;
  forEachLane(wave.getExec(), [&](unsigned lane) {
    U32 scaleWord =
        scales ? wave.registers[*scales][widens ? scaleLane + lane % 16 : lane]
               : uniformScale.get(wave);
    F64 scale =
        decodeScale(scaleWord >> (widens ? 8 * scaleBytes[lane / 16] : 23));
    Words from = {}, to = {};
    for (unsigned word = 0; word < source.count; ++word)
      from[word] = wave.registers[source.first + word][lane];
    for (unsigned element = 0; element < count; ++element) {
      unsigned at = element * fromBits, place = element * toBits;
      U32 bits = (from[at / 32] | U64(from[at / 32 + 1]) << 32) >> at % 32 &
                 lowBits(fromBits);
      U64 converted = U64(widens ? widenElement(bits, scale, saturating)
                                 : narrowElement(bits, scale, saturating))
                      << place % 32;
      to[place / 32] |= converted;
      to[place / 32 + 1] |= converted >> 32;
    }
    for (unsigned word = 0; word < result.count; ++word)
      wave.registers[result.first + word][lane] = to[word];
  });
}

/// Applies the guide's tables 36 and 37.
static void takeScaleSelection(Decoder &decoder, BlockConversion &op) {
  unsigned selection = decoder.takeNumber("scale_sel").value_or(0);
  unsigned second = selection >> 1 & 1, third = selection >> 2 & 1;
  op.scaleLane = 16 * (selection & 1);
  if (op.narrowFormat->getBits() == 8) {
    op.scaleBytes.fill(2 * second + third);
    // Blocks of 16.
    if (selection & 8)
      decoder.reject();
  } else if (third) {
    op.scaleBytes = {second, second + 2};
  } else {
    op.scaleBytes = {2 * second, 2 * second + 1};
  }
}

bool ck::sim::decodeBlockConversion(Decoder &decoder) {
  static constexpr std::pair<StringRef, const SmallFloat *> kNarrow[] = {
      {"fp8", &kE4M3},
      {"bf8", &kE5M2},
      {"fp6", &kE2M3},
      {"bf6", &kE3M2},
      {"fp4", &kE2M1}};
  static constexpr std::pair<StringRef, Type> kWide[] = {
      {"f32", kTypeOf<F32>}, {"f16", kTypeOf<F16>}, {"bf16", kTypeOf<BF16>}};
  StringRef name = decoder.getMnemonic();
  BlockConversion op;
  op.widens = name.consume_front("v_cvt_scale_pk");
  if ((!op.widens && !name.consume_front("v_cvt_scalef32_pk")) ||
      name.consumeInteger(10, op.count) || op.count > 16)
    return false;
  auto [to, from] = name.drop_front().split('_');
  for (auto [text, format] : kNarrow)
    if (text == (op.widens ? from : to))
      op.narrowFormat = format;
  for (auto [text, type] : kWide)
    if (text == (op.widens ? to : from))
      op.wideType = type;
  if (!op.narrowFormat || !op.wideType.bits)
    return false;

  unsigned narrowWords = op.count * op.narrowFormat->getBits() / 32;
  unsigned wideWords = op.count * op.wideType.bits / 32;
  op.result =
      decoder.write(decoder.takeVectors(op.widens ? wideWords : narrowWords));
  op.source =
      decoder.read(decoder.takeVectors(op.widens ? narrowWords : wideWords));
  Operand scale = decoder.takeOperand();
  if (scale.isRegister())
    op.uniformScale.range = decoder.read(scale.range);
  op.uniformScale.constant = encodeConstant(scale, kTypeOf<F32>);
  if (scale.isVector())
    op.scales = scale.range.first;
  if (op.widens)
    takeScaleSelection(decoder, op);
  // The guide forbids a result that overlaps a source. AMD's own code narrows
  // in place all the same.
  bool isInPlace = !op.widens && op.result.first == op.source.first;
  if (scale.negate || scale.absolute ||
      llvm::any_of(llvm::drop_begin(decoder.instruction.reads, isInPlace),
                   [&](RegisterRange range) {
                     return range.first < op.result.end() &&
                            op.result.first < range.end();
                   }))
    decoder.reject();
  decoder.instruction.kind = InstructionClass::Vector;
  decoder.instruction.crossLane = op.widens;
  decoder.instruction.execute = op;
  return true;
}
