//===- VgprMsbs.cpp - VGPRs from v256 on ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// An instruction has 8 bits for a VGPR's number, and s_set_vgpr_msb supplies
// two more (CDNA5 guide 3.3.2.3). They are found here from the code alone and
// written into each instruction's text, so checks and findings see the real
// registers.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
/// The operands that have MSBs, in the order of s_set_vgpr_msb's fields.
enum Slot { Source0, Source1, Source2, Destination, NoSlot };

/// The MSBs before an instruction.
struct Msbs {
  U8 bits = 0;
  /// Those that differ between paths, or that an SGPR gave.
  U8 unknown = 0;

  bool operator==(const Msbs &) const = default;
  Msbs merge(Msbs other) const {
    U8 open = unknown | other.unknown | (bits ^ other.bits);
    return {U8(bits & ~open), open};
  }
};
} // namespace

static Msbs advance(Msbs msbs, const Instruction &instruction) {
  if (instruction.getMnemonic() == "s_set_vgpr_msb")
    return {U8(instruction.firstWord)};
  auto write = parseHardwareWrite(instruction);
  if (!write || write->first.name != "MODE")
    return msbs;
  // MODE has the destination's field first.
  auto extract = [](U32 mode) { return std::rotr(U8(mode >> 12), 2); };
  U8 mask = extract(write->first.getMask());
  return {U8((msbs.bits & ~mask) | extract(write->second.value_or(0))),
          U8(write->second ? msbs.unknown & ~mask : msbs.unknown | mask)};
}

/// A function starts with MSBs of 0, and a call leaves them as they were. Code
/// that only an indirect jump reaches is taken to start likewise.
static std::vector<std::optional<Msbs>> findMsbs(const Program &program) {
  std::vector<std::optional<Msbs>> before(program.instructions.size());
  std::vector<unsigned> roots(before.size());
  for (unsigned root = 0; root < before.size(); ++root) {
    if (before[root])
      continue;
    SmallVector<unsigned> work;
    auto reach = [&](unsigned index, Msbs msbs) {
      // What may be dead code has no say in code that was reached before.
      if (before[index] && roots[index] != root)
        return;
      roots[index] = root;
      Msbs merged = msbs.merge(before[index].value_or(msbs));
      if (std::exchange(before[index], merged) != merged)
        work.push_back(index);
    };
    reach(root, {});
    while (!work.empty()) {
      unsigned index = work.pop_back_val();
      const Instruction &instruction = program.instructions[index];
      Msbs after = advance(before[index].value_or(Msbs()), instruction);
      if (instruction.fallsThrough)
        reach(index + 1, after);
      if (std::optional<unsigned> target = program.getTarget(instruction))
        reach(*target, after);
    }
  }
  return before;
}

/// Returns the slots of a statement's operands, in the order of its text.
static SmallVector<Slot, 5> getSlots(StringRef name, StringRef rest) {
  if (name.starts_with("buffer_"))
    return {Destination, Source0};
  if (name.starts_with("v_")) {
    if (name.starts_with("v_cmpx_"))
      return {Source0, Source1};
    if (name.contains("_co_") || name.starts_with("v_div_scale_"))
      return {Destination, NoSlot, Source0, Source1, Source2};
  } else if (!name.contains("_load_") && !name.contains("_rtn_") &&
             !name.contains("permute") && !name.contains("swizzle") &&
             !rest.contains("RETURN")) {
    return {Source0, Source1, Source2};
  }
  return {Destination, Source0, Source1, Source2};
}

/// Returns `text` with the numbers that its VGPRs really have, or nothing if
/// one of them is not known.
static std::optional<std::string> renumber(StringRef text, Msbs msbs) {
  std::string result;
  const char *copied = text.begin(), *end = text.end();
  while (!text.empty()) {
    StringRef name = takeWord(text);
    SmallVector<Slot, 5> slots = getSlots(name, text);
    unsigned position = 0;
    for (StringRef word = takeWord(text); !word.empty() && word != "::";
         word = takeWord(text), ++position) {
      std::optional<Operand> operand = parseOperand(word);
      if (!operand || !operand->isVector() || position >= slots.size() ||
          slots[position] == NoSlot)
        continue;
      unsigned shift = 2 * slots[position];
      if (msbs.unknown >> shift & 3)
        return std::nullopt;
      RegisterRange range = operand->range;
      unsigned first =
          range.first - kFirstVgpr + (msbs.bits >> shift & 3) * 256;
      StringRef number = word.drop_front(word.find('v') + 1);
      result.append(copied, number.begin());
      result += range.count == 1 ? std::to_string(first)
                                 : ("[" + Twine(first) + ":" +
                                    Twine(first + range.count - 1) + "]")
                                       .str();
      copied = number.ltrim("[]:0123456789").begin();
    }
  }
  return result.append(copied, end);
}

void ck::sim::applyVgprMsbs(const Kernel &kernel, Program &program) {
  std::vector<std::optional<Msbs>> before = findMsbs(program);
  for (auto [instruction, found] :
       llvm::zip_equal(program.instructions, before)) {
    Msbs msbs = found.value_or(Msbs());
    if (msbs == Msbs() || !instruction.size)
      continue;
    std::optional<std::string> text = renumber(instruction.text, msbs);
    if (text == instruction.text && instruction.getMnemonic() != "s_getreg_b32")
      continue;
    Instruction renumbered;
    static_cast<Listing &>(renumbered) = instruction;
    if (text) {
      renumbered.text = std::move(*text);
      DecoderState state;
      state.vgprMsbs = std::rotl(msbs.bits, 2) << 12;
      Decoder(kernel, state, renumbered).run();
    } else {
      renumbered.fallsThrough = false;
      renumbered.execute = [](Wave &wave) {
        wave.group.abort(wave, Fault::Unsupported,
                         "cannot run: the MSBs of its VGPRs depend on the path "
                         "to it, or on an SGPR");
      };
    }
    instruction = std::move(renumbered);
  }
}
