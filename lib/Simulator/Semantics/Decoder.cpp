//===- Decoder.cpp - From printed instructions to behaviour ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;

bool ck::sim::isOneOf(StringRef name, StringRef names) {
  return llvm::is_contained(llvm::split(names, ' '), name);
}

Decoder::Decoder(const Kernel &kernel, DecoderState &state,
                 Instruction &instruction)
    : kernel(kernel), chip(kernel.codeObject->getChip()),
      waveSize(kernel.waveSize), state(state), instruction(instruction),
      statements(parseInstruction(instruction.text)) {}

void Decoder::run() {
  static constexpr std::array kFamilies = {
      decodeRelativeMove, decodeVector,       decodeScalar,
      decodeControl,      decodeMatrix,       decodeLds,
      decodeVectorMemory, decodeScalarMemory, decodeCrossLane,
      decodeBarrier,      decodeTensorCopy,   decodeBlockConversion};
  std::string mnemonic = getMnemonic().str();
  bool known =
      llvm::any_of(kFamilies, [&](auto decode) { return decode(*this); });
  finishStatement();
  bool isValu = instruction.kind == InstructionClass::Vector ||
                instruction.kind == InstructionClass::Matrix;
  bool ignoresIndex = isValu && state.indexedOperands && !state.index &&
                      !instruction.applyIndex;
  if (known && !ignoresIndex && !rejected && current + 1 == statements.size())
    return;

  std::string message =
      mnemonic == ".long"
          ? ("is not an instruction of " + chip.name).str()
          : "cannot run: the simulator lacks " +
                std::string(known ? "this form of " : "") + mnemonic +
                (ignoresIndex ? " with indexed registers" : "");
  instruction.applyIndex = nullptr;
  instruction.reads.clear();
  instruction.writes.clear();
  instruction.addressReads.clear();
  instruction.locate = nullptr;
  instruction.barrier = BarrierKind::None;
  instruction.fallsThrough = false;
  instruction.execute = [message = std::move(message)](Wave &wave) {
    wave.group.abort(wave, Fault::Unsupported, message);
  };
}

void Decoder::finishStatement() {
  if (getNumOperands() || !getStatement().modifiers.empty())
    reject();
}

bool Decoder::nextStatement() {
  if (current + 1 == statements.size())
    return false;
  finishStatement();
  ++current;
  return true;
}

void Decoder::ignoreRest() {
  getStatement().operands.clear();
  getStatement().modifiers.clear();
}

Operand Decoder::takeOperand() {
  if (!getNumOperands()) {
    reject();
    return {};
  }
  SmallVector<Operand, 6> &operands = getStatement().operands;
  Operand operand = operands.front();
  operands.erase(operands.begin());
  return operand;
}

RegisterRange Decoder::takeScalarDestination() {
  Operand operand = takeOperand();
  if (operand.kind == Operand::Absent)
    return {kDiscard, 2};
  if (!operand.isRegister() || operand.isVector())
    reject();
  return write(operand.range);
}

ScalarSource Decoder::takeScalarSource(Type type) {
  Operand operand = takeOperand();
  if (operand.isVector() || operand.negate || operand.absolute)
    reject();
  if (operand.isRegister())
    return {read(operand.range)};
  return {std::nullopt, encodeConstant(operand, type)};
}

RegisterRange Decoder::takeVectors(unsigned count) {
  Operand operand = takeOperand();
  if (!operand.isVector() || (count && operand.range.count != count) ||
      operand.negate || operand.absolute)
    reject();
  return operand.range;
}

std::optional<StringRef> Decoder::takeText(StringRef name) {
  SmallVector<Modifier, 6> &modifiers = getStatement().modifiers;
  auto *found = llvm::find_if(modifiers, [&](const Modifier &modifier) {
    return modifier.name == name;
  });
  if (found == modifiers.end())
    return std::nullopt;
  StringRef value = found->value;
  modifiers.erase(found);
  return value;
}

std::optional<I64> Decoder::takeNumber(StringRef name) {
  std::optional<StringRef> text = takeText(name);
  if (!text)
    return std::nullopt;
  I64 number = 0;
  if (text->getAsInteger(0, number))
    reject();
  return number;
}

SmallVector<unsigned, 8> Decoder::takeList(StringRef name) {
  SmallVector<unsigned, 8> list;
  if (std::optional<StringRef> text = takeText(name))
    for (StringRef item : llvm::split(text->trim("[]"), ','))
      if (item.getAsInteger(0, list.emplace_back()))
        reject();
  return list;
}

U32 Decoder::takeBits(StringRef name, U32 fallback) {
  SmallVector<unsigned, 8> list = takeList(name);
  U32 bits = list.empty() ? fallback : 0;
  for (auto [index, item] : llvm::enumerate(list))
    bits |= item << index;
  return bits;
}
