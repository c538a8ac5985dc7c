//===- RelativeMove.cpp - Moves that M0 indexes ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Compilers use these for arrays that live in registers.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
struct RelativeMove {
  RegisterRange result;
  Operand source;
  bool indexesResult;
  bool indexesSource;
  /// The bits of M0 that are the index.
  U32 indexMask;

  void operator()(Wave &wave) const;
};
} // namespace

static void copy(RegisterFile &file, Register to, std::optional<Register> from,
                 U32 constant, LaneMask lanes) {
  U32 uniform = from && !isVector(*from) ? file.scalars[*from] : constant;
  if (!isVector(to)) {
    file.scalars[to] = uniform;
    return;
  }
  forEachLane(lanes, [&](unsigned lane) {
    file[to][lane] = from && isVector(*from) ? file[*from][lane] : uniform;
  });
}

void RelativeMove::operator()(Wave &wave) const {
  U64 index = wave.registers.scalars[kM0] & indexMask;
  U64 to = result.first + (indexesResult ? index : 0);
  U64 from = source.range.first + (indexesSource ? index : 0);
  U64 limit = isVector(result.first) ? kFirstAgpr : kNumSgprs;
  if ((indexesResult ? to : 0) + result.count > limit ||
      (indexesSource ? from : 0) + result.count > limit)
    return wave.group.abort(wave, Fault::RegisterCount,
                            "indexes past the last register");

  U64 constant =
      encodeConstant(source, result.count > 1 ? kTypeOf<U64> : kTypeOf<U32>);
  for (unsigned word = 0; word < result.count; ++word) {
    std::optional<Register> reg;
    if (source.isRegister())
      reg = from + word;
    copy(wave.registers, to + word, reg, constant >> 32 * word, wave.getExec());
    if (!wave.undefined)
      continue;
    copy(wave.undefined->bits, to + word, reg, 0, wave.getExec());
    wave.undefined->update(to + word, wave.current);
  }
}

/// Decodes the instructions that start, change and end gfx9's indexing mode.
static bool decodeIndexMode(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (name == "s_set_gpr_idx_off") {
    decoder.state.indexedOperands = "";
    decoder.instruction.execute = [](Wave &) {};
    return true;
  }
  if (!isOneOf(name, "s_set_gpr_idx_on s_set_gpr_idx_idx"))
    return false;
  if (std::optional<StringRef> operands = decoder.takeText("gpr_idx")) {
    // The text of an instruction moves, so keep a constant instead.
    for (StringRef known : {"SRC0", "DST", "SRC0,DST"})
      if (*operands == known)
        decoder.state.indexedOperands = known;
    if (decoder.state.indexedOperands != *operands)
      decoder.reject();
  }
  decoder.write({kM0});
  decoder.instruction.execute = [index =
                                     decoder.takeScalarSource()](Wave &wave) {
    wave.registers.scalars[kM0] = U8(index.get(wave));
  };
  return true;
}

bool ck::sim::decodeRelativeMove(Decoder &decoder) {
  Instruction &instruction = decoder.instruction;
  if (decodeIndexMode(decoder)) {
    instruction.kind = InstructionClass::Scalar;
    return true;
  }
  StringRef name = decoder.getMnemonic();
  StringRef indexed = decoder.state.indexedOperands;
  RelativeMove move;
  if (name == "v_mov_b32" && !indexed.empty()) {
    move.indexesResult = indexed.contains("DST");
    move.indexesSource = indexed.contains("SRC0");
    move.indexMask = 0xff;
  } else if (isOneOf(name, "v_movrels_b32 v_movreld_b32 v_movrelsd_b32 "
                           "s_movrels_b32 s_movreld_b32 s_movrels_b64 "
                           "s_movreld_b64")) {
    move.indexesResult = name.contains("d_b");
    move.indexesSource = name.contains("rels");
    move.indexMask = ~0u;
  } else {
    return false;
  }
  decoder.read({kM0});
  decoder.markAddress();
  move.result = decoder.takeOperand().range;
  move.source = decoder.takeOperand();
  if (!move.indexesResult)
    decoder.write(move.result);
  if (!move.indexesSource && move.source.isRegister())
    decoder.read(move.source.range);
  instruction.kind = isVector(move.result.first) ? InstructionClass::Vector
                                                 : InstructionClass::Scalar;
  instruction.movesUndefinedBits = true;
  instruction.execute = move;
  return true;
}
