//===- Slice.cpp - The instructions that timing depends on ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Slice.h"

#include "llvm/ADT/Sequence.h"

#include <bitset>

using namespace ck::sim;

namespace {
/// LDS and scratch each count as one more register, which no store overwrites.
constexpr Register kLdsContents = kNumRegisters;
constexpr Register kScratchContents = kNumRegisters + 1;
using RegisterSet = std::bitset<kNumRegisters + 2>;
} // namespace

static void assign(RegisterSet &set, ArrayRef<RegisterRange> ranges,
                   bool value) {
  for (RegisterRange range : ranges)
    for (Register reg = range.first; reg < range.end(); ++reg)
      set[reg] = value;
}

static bool containsAny(const RegisterSet &set,
                        ArrayRef<RegisterRange> ranges) {
  for (RegisterRange range : ranges)
    for (Register reg = range.first; reg < range.end(); ++reg)
      if (set[reg])
        return true;
  return false;
}

/// Updates which registers are known to hold the mask that the wave began with.
static void trackFullMasks(const Instruction &instruction, RegisterSet &full) {
  StringRef name = instruction.getMnemonic();
  bool wasFull = full[kExec];
  bool givesFull = (name.starts_with("s_mov_b") || name.starts_with("s_or_b") ||
                    name.starts_with("s_or_saveexec")) &&
                   containsAny(full, instruction.reads);
  assign(full, instruction.writes, false);
  if (name.contains("_saveexec_") && !instruction.writes.empty()) {
    full[instruction.writes.front().first] = wasFull;
    full[kExec] = givesFull;
  } else if (givesFull && !instruction.writes.empty()) {
    full[instruction.writes.front().first] = true;
  }
}

/// Returns, for each instruction, whether all lanes are sure to be active.
static std::vector<bool> findUnmasked(const Kernel &kernel) {
  const Program &program = *kernel.program;
  size_t size = program.instructions.size();
  std::vector<RegisterSet> before(size + 1, RegisterSet().set());
  before[program.getIndex(*program.find(kernel.code.address))] =
      RegisterSet().set(kExec);
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto [index, instruction] : llvm::enumerate(program.instructions)) {
      RegisterSet full = before[index];
      trackFullMasks(instruction, full);
      if (instruction.fallsThrough)
        before[index + 1] &= full;
      if (std::optional<unsigned> target = program.getTarget(instruction)) {
        changed |= *target <= index && (before[*target] & ~full).any();
        before[*target] &= full;
      }
    }
  }
  std::vector<bool> unmasked;
  unmasked.reserve(before.size());
  for (const RegisterSet &full : before)
    unmasked.push_back(full[kExec]);
  return unmasked;
}

/// Whether the instruction hides where control goes, or which registers it
/// uses.
static bool isIndirect(const Instruction &instruction) {
  bool isAlu = instruction.kind == InstructionClass::Vector ||
               instruction.kind == InstructionClass::Scalar;
  return instruction.applyIndex || (isAlu && instruction.movesUndefinedBits) ||
         (instruction.kind == InstructionClass::Branch &&
          (!instruction.target || !instruction.writes.empty()));
}

static bool steers(const Instruction &instruction) {
  return instruction.kind == InstructionClass::Branch ||
         instruction.kind == InstructionClass::Barrier ||
         !instruction.fallsThrough;
}

/// Whether `branch` closes a loop that only waits for another workgroup: it
/// reads past the caches, and carries no register from one pass to the next.
static bool closesPollingLoop(const Program &program,
                              const Instruction &branch) {
  std::optional<unsigned> first = program.getTarget(branch);
  unsigned last = program.getIndex(branch);
  if (!first || *first > last || !branch.fallsThrough)
    return false;
  RegisterSet written, carried;
  bool polls = false;
  for (const Instruction &instruction :
       ArrayRef(program.instructions).slice(*first, last - *first)) {
    if (steers(instruction) ||
        (instruction.queue != NoQueue && instruction.writes.empty()))
      return false;
    RegisterSet read;
    assign(read, instruction.reads, true);
    carried |= read & ~written;
    assign(written, instruction.writes, true);
    polls |= instruction.isCoherent;
  }
  return polls && (carried & written).none();
}

/// Returns the local memories that `instruction` may use.
static SmallVector<RegisterRange, 2>
getLocalMemories(const Instruction &instruction, const Chip &chip) {
  StringRef name = instruction.getMnemonic();
  SmallVector<RegisterRange, 2> memories;
  if (instruction.ldsQueue != NoQueue && instruction.locate)
    memories.emplace_back(kLdsContents);
  if (name.starts_with("scratch_") || name.starts_with("flat_") ||
      (name.starts_with("buffer_") && !chip.architecture.architectedScratch))
    memories.emplace_back(kScratchContents);
  return memories;
}

/// Turns the registers that matter after `instruction` into those before it.
static void stepBack(const Instruction &instruction, const Chip &chip,
                     bool isUnmasked, Slice::Step &step, RegisterSet &live) {
  // The results of matrix instructions are taken never to matter.
  bool isMatrix = instruction.kind == InstructionClass::Matrix;
  SmallVector<RegisterRange, 2> memories = getLocalMemories(instruction, chip);
  bool stores = instruction.writes.empty() ||
                instruction.reads.size() > instruction.addressReads.size();
  step.isRun = steers(instruction) ||
               (!isMatrix && containsAny(live, instruction.writes)) ||
               (stores && containsAny(live, memories));

  for (RegisterRange range : instruction.writes)
    if (range.halves == BothHalves && !instruction.merges &&
        (isUnmasked || isMatrix || !isVector(range.first)))
      assign(live, range, false);
  if (step.isRun) {
    assign(live, instruction.reads, true);
    if (!instruction.writes.empty())
      assign(live, memories, true);
  }
  if (step.isLocated)
    assign(live, instruction.addressReads, true);
  if (step.isRun || step.isLocated)
    assign(live, {{kExec, 2}, {kMode}}, true);
}

Slice::Slice(const Kernel &kernel, Detail detail)
    : steps(kernel.program->instructions.size()) {
  const Program &program = *kernel.program;
  for (auto [step, instruction] : llvm::zip(steps, program.instructions)) {
    step.isRun = instruction.kind != InstructionClass::Matrix ||
                 !instruction.fallsThrough;
    step.isLocated = instruction.locate &&
                     detail >= (instruction.kind == InstructionClass::Lds
                                    ? Detail::AllAddresses
                                    : Detail::GlobalAddresses);
  }

  std::vector<bool> unmasked = findUnmasked(kernel);
  std::vector<RegisterSet> before(steps.size() + 1);
  bool changed = llvm::none_of(program.instructions, isIndirect);
  while (std::exchange(changed, false)) {
    for (unsigned index : llvm::reverse(llvm::seq(steps.size()))) {
      const Instruction &instruction = program.instructions[index];
      RegisterSet live;
      if (instruction.fallsThrough)
        live = before[index + 1];
      if (std::optional<unsigned> target = program.getTarget(instruction))
        live |= before[*target];
      stepBack(instruction, kernel.codeObject->getChip(), unmasked[index],
               steps[index], live);
      changed |= std::exchange(before[index], live) != live;
    }
  }

  // Nothing is stored here, so what a polling loop awaits is taken to have
  // come.
  for (auto [step, instruction] : llvm::zip(steps, program.instructions))
    step.isRun &= !closesPollingLoop(program, instruction);

  // The last instruction ends the wave, so it is always run.
  for (unsigned index : llvm::reverse(llvm::seq(steps.size())))
    steps[index].next = steps[index].isRun || steps[index].isLocated
                            ? index
                            : steps[index + 1].next;
}
