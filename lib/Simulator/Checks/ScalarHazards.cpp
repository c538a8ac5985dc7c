//===- ScalarHazards.cpp - gfx12's s_wait_alu -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Once a vector instruction has read either SGPR of a pair, what an ALU later
// writes to that pair must be waited for (RDNA4 guide 5.7). LLVM counts on two
// more things to end such a wait: a buffer or scalar memory instruction, and
// for a vector instruction's result, a scalar instruction that reads an SGPR.
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"

#include <bitset>

using namespace ck::sim;

namespace {
using Sgprs = std::bitset<kM0>;

/// What may be so before an instruction, along some path.
struct State {
  /// The pairs that a vector instruction has read.
  Sgprs readByValu;
  /// Those of them that were written since, and not waited for.
  Sgprs writtenBySalu;
  Sgprs writtenByValu;

  bool operator==(const State &) const = default;
  /// Returns whether that added anything.
  bool merge(const State &other) {
    State old = *this;
    readByValu |= other.readByValu;
    writtenBySalu |= other.writtenBySalu;
    writtenByValu |= other.writtenByValu;
    return old != *this;
  }
};
} // namespace

static Sgprs getSgprs(ArrayRef<RegisterRange> ranges) {
  Sgprs set;
  for (RegisterRange range : ranges)
    for (Register reg = range.first; reg < std::min(range.end(), kM0); ++reg)
      set.set(reg);
  return set;
}

static bool isValu(const Instruction &instruction) {
  return instruction.kind == InstructionClass::Vector ||
         instruction.kind == InstructionClass::Matrix;
}

static bool isSalu(const Instruction &instruction) {
  return instruction.kind == InstructionClass::Scalar ||
         instruction.kind == InstructionClass::Branch ||
         instruction.getMnemonic() == "s_getpc_b64";
}

static State advance(State state, const Instruction &instruction) {
  static const Sgprs vcc = getSgprs({{kVcc, 2}});
  Sgprs reads = isSalu(instruction) ? getSgprs(instruction.reads) : Sgprs();
  bool endsAll = instruction.kind == InstructionClass::ScalarMemory ||
                 instruction.getMnemonic().starts_with("buffer_");
  if (endsAll || drains(instruction, SaluSgprWrites))
    state.writtenBySalu.reset();
  if (endsAll || drains(instruction, ValuVccWrites) || (reads & vcc).any())
    state.writtenByValu &= ~vcc;
  if (endsAll || drains(instruction, ValuSgprWrites) || (reads & ~vcc).any())
    state.writtenByValu &= vcc;

  if (isValu(instruction))
    for (RegisterRange range : instruction.reads)
      state.readByValu |= getSgprs({{range.first & ~1u, 2}});
  Sgprs writes = getSgprs(instruction.writes);
  state.writtenBySalu &= ~writes;
  state.writtenByValu &= ~writes;
  if (isValu(instruction))
    state.writtenByValu |= writes & state.readByValu;
  else if (isSalu(instruction))
    state.writtenBySalu |= writes & state.readByValu;
  return state;
}

static void check(const Instruction &instruction, const State &state,
                  Hazards &hazards) {
  if (!isValu(instruction) && !isSalu(instruction))
    return;
  Sgprs pending = state.writtenBySalu;
  if (isValu(instruction))
    pending |= state.writtenByValu;
  pending &= getSgprs(instruction.reads);
  if (pending.none())
    return;
  Register reg = 0;
  while (!pending[reg])
    ++reg;
  StringRef counter = state.writtenBySalu[reg] ? "sa_sdst"
                      : reg / 2 == kVcc / 2    ? "va_vcc"
                                               : "va_sdst";
  hazards.try_emplace(&instruction, Fault::WaitStates,
                      ("reads " + getRegisterName(reg) +
                       " before `s_wait_alu depctr_" + counter +
                       "(0)` covers its latest write")
                          .str());
}

void ck::sim::findScalarHazards(const Kernel &kernel, Hazards &hazards) {
  const Program &program = *kernel.program;
  std::vector<State> before(program.instructions.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto [index, instruction] : llvm::enumerate(program.instructions)) {
      State after = advance(before[index], instruction);
      for (unsigned next : getSuccessors(program, index))
        changed |= before[next].merge(after) && next <= index;
    }
  }
  for (auto [instruction, state] :
       llvm::zip_equal(program.instructions, before))
    check(instruction, state, hazards);
}
