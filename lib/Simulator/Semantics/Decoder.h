//===- Decoder.h - From printed instructions to behaviour -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_DECODER_H
#define CK_SIMULATOR_SEMANTICS_DECODER_H

#include "Chip.h"
#include "Semantics/Types.h"
#include "Wave.h"

namespace ck::sim {

/// A constant, or one or two scalar registers.
struct ScalarSource {
  std::optional<RegisterRange> range;
  U64 constant = 0;

  U64 get(const Wave &wave) const {
    return range ? wave.registers.get(*range) : constant;
  }
};

/// What earlier instructions mean for later ones.
struct DecoderState {
  enum { IndexedDestination = 3 };

  /// Between s_set_gpr_idx_on and s_set_gpr_idx_off: a bit for each of the
  /// three sources, and for the destination, that M0 indexes.
  unsigned indexedOperands = 0;
  /// The value of that index, once an instruction runs.
  std::optional<unsigned> index;
  /// The bits of MODE that s_set_vgpr_msb has set.
  U32 vgprMsbs = 0;
};

/// Hands one instruction's operands and modifiers to its family, which fills
/// the Instruction in. Anything that the family leaves over makes the
/// instruction unsupported, so no modifier is ever silently ignored.
class Decoder {
public:
  Decoder(const Kernel &kernel, DecoderState &state, Instruction &instruction);

  void run();
  /// Marks the instruction as unsupported. Decoding may go on regardless.
  void reject() { rejected = true; }

  StringRef getMnemonic() const { return getStatement().mnemonic; }
  /// Moves to the second half of a dual-issue instruction, if there is one.
  bool nextStatement();

  unsigned getNumOperands() const { return getStatement().operands.size(); }
  Operand takeOperand();
  /// Takes a scalar destination, which is noted as written.
  RegisterRange takeScalarDestination();
  /// Takes a scalar register or a constant, which is noted as read.
  ScalarSource takeScalarSource(Type type = kTypeOf<U32>);
  /// Takes vector registers, of which there must be `count` unless that is 0.
  RegisterRange takeVectors(unsigned count = 0);

  std::optional<StringRef> takeText(StringRef name);
  bool takeFlag(StringRef name) { return takeText(name).has_value(); }
  std::optional<I64> takeNumber(StringRef name);
  /// Takes a list such as `[3,0,1]`. It is empty if the modifier is absent.
  SmallVector<unsigned, 8> takeList(StringRef name);
  /// Takes a list of bits, the first being the lowest.
  U32 takeBits(StringRef name, U32 fallback = 0);
  /// Drops everything, for an instruction that has no effect here.
  void ignoreRest();

  RegisterRange read(RegisterRange range) {
    return instruction.reads.emplace_back(range);
  }
  RegisterRange write(RegisterRange range) {
    return instruction.writes.emplace_back(range);
  }
  /// Notes that all that was read so far makes up an address.
  void markAddress() { instruction.addressReads.assign(instruction.reads); }
  RegisterRange getMaskRange(Register first) const {
    return {first, waveSize / 32};
  }

  const Kernel &kernel;
  const Chip &chip;
  const unsigned waveSize;
  DecoderState &state;
  Instruction &instruction;

private:
  Statement &getStatement() { return statements[current]; }
  const Statement &getStatement() const { return statements[current]; }
  void finishStatement();

  SmallVector<Statement, 2> statements;
  unsigned current = 0;
  bool rejected = false;
};

/// Whether `name` is one of the space-separated `names`.
bool isOneOf(StringRef name, StringRef names);

/// Makes a vector instruction that was decoded in the indexing mode follow M0.
void followIndex(Decoder &decoder);

/// Decodes again the instructions whose VGPRs s_set_vgpr_msb moves.
void applyVgprMsbs(const Kernel &kernel, Program &program);

// The families. Each returns whether the mnemonic is one of its own.
bool decodeControl(Decoder &decoder);
bool decodeBarrier(Decoder &decoder);
bool decodeScalar(Decoder &decoder);
bool decodeScalarMemory(Decoder &decoder);
bool decodeVector(Decoder &decoder);
bool decodeBlockConversion(Decoder &decoder);
bool decodeCrossLane(Decoder &decoder);
bool decodeRelativeMove(Decoder &decoder);
bool decodeMatrix(Decoder &decoder);
bool decodeLds(Decoder &decoder);
bool decodeVectorMemory(Decoder &decoder);
bool decodeTensorCopy(Decoder &decoder);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_DECODER_H
