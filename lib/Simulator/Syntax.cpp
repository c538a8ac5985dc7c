//===- Syntax.cpp - The parts of a printed instruction --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"

using namespace ck::sim;

namespace {
struct RegisterFile {
  StringRef prefix;
  Register first;
  unsigned size;
};

struct SpecialRegister {
  StringRef name;
  Register first;
  unsigned count;
};
} // namespace

constexpr RegisterFile kRegisterFiles[] = {
    {"s", 0, kNumSgprs},
    {"ttmp", kFirstTtmp, 16},
    {"v", kFirstVgpr, kFirstAgpr - kFirstVgpr},
    {"a", kFirstAgpr, 256}};

constexpr SpecialRegister kSpecialRegisters[] = {
    {"vcc", kVcc, 2},
    {"exec", kExec, 2},
    {"flat_scratch", kFlatScratch, 2},
    {"xnack_mask", kXnackMask, 2},
    {"m0", kM0, 1},
    {"mode", kMode, 1},
    {"scc", kScc, 1},
    {"src_scc", kScc, 1}};

constexpr std::pair<StringRef, uint64_t> kNamedConstants[] = {
    {"src_shared_base", kLdsAperture},
    {"src_shared_limit", kLdsAperture + 0xffffffff},
    {"src_private_base", kScratchAperture},
    {"src_private_limit", kScratchAperture + 0xffffffff},
    {"src_flat_scratch_base_lo", kFlatScratchBase},
    {"src_flat_scratch_base_hi", kFlatScratchBase >> 32}};

std::string ck::sim::getRegisterName(Register reg) {
  for (const RegisterFile &file : kRegisterFiles)
    if (reg - file.first < file.size)
      return (file.prefix + Twine(reg - file.first)).str();
  for (const SpecialRegister &special : kSpecialRegisters)
    if (reg - special.first < special.count)
      return special.name.str();
  return "null";
}

static std::optional<RegisterRange> parseRegisters(StringRef text) {
  for (const SpecialRegister &special : kSpecialRegisters) {
    StringRef rest = text;
    if (!rest.consume_front(special.name))
      continue;
    if (rest.empty())
      return RegisterRange{special.first, special.count};
    if (rest == "_lo" || rest == "_hi")
      return RegisterRange{special.first + (rest == "_hi")};
  }
  Halves halves = text.consume_back(".l")   ? LowHalf
                  : text.consume_back(".h") ? HighHalf
                                            : BothHalves;
  for (const RegisterFile &file : kRegisterFiles) {
    StringRef rest = text;
    if (!rest.consume_front(file.prefix))
      continue;
    auto [from, to] = rest.trim("[]").split(':');
    unsigned first = 0, last = 0;
    if (!from.getAsInteger(10, first) &&
        !(to.empty() ? from : to).getAsInteger(10, last) && first <= last &&
        last < file.size && last - first < 32)
      return RegisterRange{file.first + first, last - first + 1, halves};
  }
  return std::nullopt;
}

static bool unwrap(StringRef &text, StringRef open, StringRef close) {
  return text.ends_with(close) && text.consume_front(open) &&
         text.consume_back(close);
}

std::optional<Operand> ck::sim::parseOperand(StringRef text) {
  Operand operand;
  if (text == "off" || text == "null")
    return operand;
  bool isNumber = text.drop_front().find_first_of("0123456789") == 0;
  operand.negate =
      unwrap(text, "neg(", ")") || (!isNumber && text.consume_front("-"));
  operand.absolute = unwrap(text, "|", "|") || unwrap(text, "abs(", ")");
  operand.signExtend = unwrap(text, "sext(", ")");
  unwrap(text, "lit(", ")");
  bool isWide = unwrap(text, "lit64(", ")");

  if (std::optional<RegisterRange> range = parseRegisters(text)) {
    operand.kind = Operand::Registers;
    operand.range = *range;
    return operand;
  }
  for (auto [name, value] : kNamedConstants) {
    if (text == name) {
      operand.kind = Operand::InlineInteger;
      operand.integer = value;
      return operand;
    }
  }
  if (text.contains('.')) {
    operand.kind = Operand::InlineReal;
    return text.getAsDouble(operand.real) ? std::nullopt
                                          : std::optional(operand);
  }
  operand.kind = text.starts_with("0x") && !isWide ? Operand::Literal
                                                   : Operand::InlineInteger;
  bool isNegative = text.consume_front("-");
  uint64_t magnitude = 0;
  if (text.getAsInteger(0, magnitude))
    return std::nullopt;
  operand.integer = isNegative ? -magnitude : magnitude;
  return operand;
}

static Modifier parseModifier(StringRef text) {
  size_t split = text.find_first_of(":(");
  if (split == StringRef::npos)
    return {text, ""};
  StringRef value = text.drop_front(split + 1);
  return {text.take_front(split), value.drop_back(text[split] == '(')};
}

StringRef ck::sim::takeWord(StringRef &text) {
  text = text.ltrim(" \t,");
  int depth = 0;
  StringRef word = text.take_until([&](char c) {
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    return depth == 0 && (c == ' ' || c == '\t' || c == ',');
  });
  text = text.drop_front(word.size());
  return word;
}

static Statement parseStatement(StringRef text) {
  Statement statement;
  statement.mnemonic = takeWord(text);
  for (StringRef suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    statement.mnemonic.consume_back(suffix);
  for (StringRef word = takeWord(text); !word.empty(); word = takeWord(text)) {
    if (std::optional<Operand> operand = parseOperand(word))
      statement.operands.push_back(*operand);
    else
      statement.modifiers.push_back(parseModifier(word));
  }
  return statement;
}

SmallVector<Statement, 2> ck::sim::parseInstruction(StringRef text) {
  auto [first, second] = text.split(" :: ");
  SmallVector<Statement, 2> statements{parseStatement(first)};
  if (!second.empty())
    statements.push_back(parseStatement(second));
  return statements;
}

std::optional<HardwareField> HardwareField::parse(StringRef text) {
  SmallVector<StringRef, 3> parts;
  text.split(parts, ", ");
  HardwareField field{parts[0]};
  field.name.consume_front("HW_REG_");
  field.name.consume_front("WAVE_");
  if (parts.size() == 3 && (parts[1].getAsInteger(0, field.offset) ||
                            parts[2].getAsInteger(0, field.size)))
    return std::nullopt;
  return field;
}

std::optional<std::pair<HardwareField, std::optional<uint32_t>>>
ck::sim::parseHardwareWrite(const Listing &listing) {
  if (!listing.getMnemonic().starts_with("s_setreg_"))
    return std::nullopt;
  Statement statement = parseStatement(listing.text);
  std::optional<HardwareField> field;
  if (statement.modifiers.size() == 1 && statement.operands.size() == 1)
    field = HardwareField::parse(statement.modifiers[0].value);
  if (!field)
    return std::nullopt;
  const Operand &value = statement.operands[0];
  std::optional<uint32_t> bits;
  if (!value.isRegister() && value.kind != Operand::InlineReal)
    bits = value.integer << field->offset & field->getMask();
  return std::pair(*field, bits);
}
