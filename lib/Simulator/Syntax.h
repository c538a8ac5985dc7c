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

struct Operand {
  enum Kind {
    /// `off` or `null`.
    Absent,
    Registers,
    /// An integer in decimal, which extends with its sign.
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

/// The results refer to `text`.
SmallVector<Statement, 2> parseInstruction(StringRef text);

} // namespace ck::sim

#endif // CK_SIMULATOR_SYNTAX_H
