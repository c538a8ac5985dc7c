//===- Syntax.h - The parts of a printed instruction ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// LLVM does not install its AMDGPU operand tables, so the disassembler's text
// is where operands and modifiers come from.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SYNTAX_H
#define CK_SIMULATOR_SYNTAX_H

#include "Instruction.h"

namespace ck::sim {

/// Where flat addresses reach LDS and scratch. Each aperture is 4 GiB long.
constexpr uint64_t kLdsAperture = uint64_t(1) << 48;
constexpr uint64_t kScratchAperture = uint64_t(2) << 48;
/// Where a flat address of scratch names its lane, that goes into bits 52 to 56
/// of this.
constexpr uint64_t kFlatScratchBase = uint64_t(1) << 58;

struct Operand {
  enum Kind {
    /// `off` or `null`.
    Absent,
    Registers,
    /// An integer in decimal, which extends with its sign, or all 64 bits.
    InlineInteger,
    /// A bit pattern in hexadecimal.
    Literal,
    /// A float, which takes the format of the operand.
    InlineReal,
  };

  Kind kind = Absent;
  RegisterRange range;
  int64_t integer = 0;
  double real = 0;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;

  bool isRegister() const { return kind == Registers; }
  bool isVector() const { return isRegister() && sim::isVector(range.first); }
};

/// `name`, `name:value` or `name(value)`.
struct Modifier {
  StringRef name;
  StringRef value;
};

/// One operation. A dual-issue instruction has two.
struct Statement {
  /// Without the suffixes that name an encoding.
  StringRef mnemonic;
  SmallVector<Operand, 6> operands;
  SmallVector<Modifier, 6> modifiers;
};

/// Removes and returns the next word. Brackets keep a word together.
StringRef takeWord(StringRef &text);
/// Returns nothing for a word that is a modifier.
std::optional<Operand> parseOperand(StringRef text);

/// The bits of a hardware register that s_getreg or s_setreg names.
struct HardwareField {
  /// `text` is what lies between the brackets of `hwreg`.
  static std::optional<HardwareField> parse(StringRef text);

  uint32_t getMask() const { return lowBits(size) << offset; }

  /// Without "HW_REG_" and "WAVE_".
  StringRef name;
  unsigned offset = 0;
  unsigned size = 32;
};

/// Returns the field that `listing` sets, if it is an s_setreg, and the bits
/// that it puts there, if they are a constant.
std::optional<std::pair<HardwareField, std::optional<uint32_t>>>
parseHardwareWrite(const Listing &listing);

/// The results refer to `text`.
SmallVector<Statement, 2> parseInstruction(StringRef text);

} // namespace ck::sim

#endif // CK_SIMULATOR_SYNTAX_H
