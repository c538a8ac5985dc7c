//===- Respellings.cpp - Faults of ptxas that only the PTX shows ----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

/// An instruction's opcode, and then its operands.
static SmallVector<StringRef> splitInstruction(StringRef line) {
  SmallVector<StringRef> words;
  SplitString(line, words, " \t,;{}");
  return words;
}

namespace {
/// ptxas never finishes if only the upper half of a packed narrowing is used,
/// and that is masked and packed again. It does if a permutation takes the
/// half.
class MaskedHalves {
public:
  explicit MaskedHalves(StringRef kernel) {
    for (StringRef line : split(kernel, '\n')) {
      StringRef opcode = getToken(line).first;
      if (opcode.ends_with("16x2.f32"))
        narrowed.insert_range(splitInstruction(line));
      else if (is_contained(kMasks, opcode))
        masked.insert_range(splitInstruction(line));
    }
  }

  std::optional<std::string> respell(StringRef line) const {
    if (!line.contains("{_,"))
      return std::nullopt;
    // mov.b32 {_, half}, pair;
    SmallVector<StringRef> words = splitInstruction(line);
    if (words.size() != 4 || !masked.contains(words[2]) ||
        !narrowed.contains(words[3]))
      return std::nullopt;
    return formatv("\t{{ .reg .b32 x; prmt.b32 x, {1}, {1}, 0x7632; "
                   "cvt.u16.u32 {0}, x; }",
                   words[2], words[3]);
  }

private:
  /// ptxas looks through a zero extension for the mask.
  static constexpr StringLiteral kMasks[] = {"and.b16", "cvt.u16.u8",
                                             "cvt.u32.u8", "cvt.u32.u16"};
  StringSet<> narrowed, masked;
};
} // namespace

static std::optional<std::string> respellOpcode(StringRef line) {
  struct Respelling {
    StringLiteral opcode, operands, replacement;
  };
  // Selection makes these from many kinds of code, so only the text shows them.
  static constexpr Respelling kRespellings[] = {
      // Of -32768 these leave +32768, for later instructions to read as it is.
      {"abs.s16", "(%rs[0-9]+), (%rs[0-9]+);",
       "{ .reg .b32 wide; cvt.s32.s16 wide, \\2; abs.s32 wide, wide; "
       "cvt.u16.u32 \\1, wide; }"},
      {"neg.s16", "(%rs[0-9]+), (%rs[0-9]+);",
       "{ .reg .b32 wide; cvt.s32.s16 wide, \\2; neg.s32 wide, wide; "
       "cvt.u16.u32 \\1, wide; }"},
      // A clamp fills both halves of a register, but the upper is taken for 0.
      {"min.f16", "(%rs[0-9]+), (%rs[0-9]+), (%rs[0-9]+);",
       "{ .reg .b32 x, y; mov.b32 x, {\\2, \\2}; mov.b32 y, {\\3, \\3}; "
       "min.f16x2 x, x, y; cvt.u16.u32 \\1, x; }"},
      {"max.f16", "(%rs[0-9]+), (%rs[0-9]+), (%rs[0-9]+);",
       "{ .reg .b32 x, y; mov.b32 x, {\\2, \\2}; mov.b32 y, {\\3, \\3}; "
       "max.f16x2 x, x, y; cvt.u16.u32 \\1, x; }"},
      // A choice between floats becomes the conversion of a mask, even for -0.
      {"selp.f32", "(.*0f80000000.*)", "selp.b32 \\1"},
      {"selp.f64", "(.*0d8000000000000000.*)", "selp.b64 \\1"}};
  for (const auto &[opcode, operands, replacement] : kRespellings)
    if (line.ltrim().starts_with(opcode))
      return Regex((opcode + "[[:space:]]+" + operands).str())
          .sub(replacement, line);
  return std::nullopt;
}

void mlir::ck::appendRespelledPtx(StringRef ptx, SmallVectorImpl<char> &text) {
  for (ptx = ptx.rtrim('\n'); !ptx.empty();) {
    // Each kernel numbers its registers anew.
    StringRef kernel = ptx.take_front(ptx.find("\n.visible .entry"));
    ptx = ptx.substr(kernel.size() + 1);
    MaskedHalves halves(kernel);
    for (StringRef line : split(kernel, '\n')) {
      std::optional<std::string> respelled = halves.respell(line);
      if (!respelled)
        respelled = respellOpcode(line);
      append_range(text, respelled ? StringRef(*respelled) : line);
      text.push_back('\n');
    }
  }
}
