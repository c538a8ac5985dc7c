//===- Definedness.cpp - Results that depend on garbage -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Definedness.h"
#include "Workgroup.h"

using namespace ck::sim;

/// Returns a register's words: one for a scalar, or one for each lane.
static llvm::MutableArrayRef<uint32_t> getWords(RegisterFile &file,
                                                Register reg) {
  if (isVector(reg))
    return file[reg];
  return file.scalars[reg];
}

/// Returns a register of `ranges` that has undefined bits in one of `lanes`.
static std::optional<Register> findUndefined(const UndefinedBits &undefined,
                                             ArrayRef<RegisterRange> ranges,
                                             LaneMask lanes) {
  for (RegisterRange range : ranges)
    if (undefined.getLanes(range) & lanes)
      for (Register reg = range.first;; ++reg)
        if (undefined.getLanes({reg, 1, range.halves}) & lanes)
          return reg;
  return std::nullopt;
}

static std::string describeOrigin(const Instruction *origin) {
  return "depends on storage that nothing wrote, first read by " +
         origin->describe();
}

std::string ck::sim::describeOrigin(const Wave &wave, Register reg) {
  if (const Instruction *origin = wave.undefined->getOrigin(reg))
    return ::describeOrigin(origin);
  return "comes from " + getRegisterName(reg) + ", which nothing wrote";
}

bool DefinednessChecker::coversBurst(const Wave &wave, const Burst &burst) {
  LaneMask lanes = 0;
  for (Register reg : burst.registers)
    lanes |= wave.undefined->getLanes({reg});
  return !(lanes & wave.getAllLanes());
}

void DefinednessChecker::execute(Wave &wave) {
  const Instruction &instruction = *wave.current;
  UndefinedBits &undefined = *wave.undefined;
  LaneMask exec = wave.getExec();

  // Scalar instructions run whatever EXEC is.
  LaneMask active = instruction.crossLane ? wave.getAllLanes() : exec;
  if (std::optional<Register> reg =
          findUndefined(undefined, instruction.addressReads, active))
    wave.group.report(wave, Fault::Uninitialized,
                      firstLane(undefined.getLanes({*reg}) & active),
                      "uses an address that " + describeOrigin(wave, *reg));
  if (instruction.movesUndefinedBits)
    return instruction.execute(wave);

  LaneMask lanes = instruction.crossLane || !exec ? wave.getAllLanes() : exec;
  std::optional<Register> input =
      findUndefined(undefined, instruction.reads, lanes);
  if (input) {
    const Instruction *origin = undefined.getOrigin(*input);
    return executeTrials(wave, origin ? origin : &instruction);
  }
  if (instruction.merges &&
      findUndefined(undefined, instruction.writes, wave.getAllLanes()))
    return executeTrials(wave,
                         undefined.getOrigin(instruction.writes[0].first));

  instruction.execute(wave);
  // Only matrix instructions write lanes that are not active.
  LaneMask written =
      instruction.kind == InstructionClass::Matrix ? wave.getAllLanes() : exec;
  for (RegisterRange range : instruction.writes)
    undefined.define(range, isVector(range.first) ? written : ~LaneMask(0));
}

void DefinednessChecker::collectSlots(Wave &wave) {
  slots.clear();
  auto add = [&](ArrayRef<RegisterRange> ranges, bool isWritten) {
    for (RegisterRange range : ranges) {
      for (Register reg = range.first; reg < range.end(); ++reg) {
        if (llvm::any_of(slots, [&](Slot &slot) { return slot.reg == reg; }))
          continue;
        Slot &slot = slots.emplace_back();
        slot.reg = reg;
        slot.isWritten = isWritten;
        llvm::copy(getWords(wave.registers, reg), slot.input.begin());
      }
    }
  };
  add(wave.current->writes, /*isWritten=*/true);
  add(wave.current->reads, /*isWritten=*/false);
}

/// Returns what undefined bits are in a trial: zeros, ones, or noise.
static uint32_t getTrialValue(unsigned trial, Register reg, unsigned lane) {
  if (trial < 2)
    return -trial;
  uint32_t noise = ((reg << 6 | lane) + 1) * 0x9e3779b1;
  noise ^= noise >> 15;
  return trial == 2 ? noise : ~noise;
}

void DefinednessChecker::executeTrials(Wave &wave, const Instruction *origin) {
  constexpr unsigned kTrials = 4;
  const Instruction &instruction = *wave.current;
  UndefinedBits &undefined = *wave.undefined;
  const Instruction *following = wave.next;
  collectSlots(wave);

  instruction.execute(wave);
  const Instruction *destination = wave.next;
  for (Slot &slot : slots)
    llvm::copy(getWords(wave.registers, slot.reg), slot.output.begin());

  bool flowVaries = false;
  wave.group.speculating = true;
  for (unsigned trial = 0; trial < kTrials; ++trial) {
    for (Slot &slot : slots) {
      llvm::MutableArrayRef<uint32_t> words =
          getWords(wave.registers, slot.reg);
      ArrayRef<uint32_t> open = getWords(undefined.bits, slot.reg);
      for (unsigned lane = 0; lane < words.size(); ++lane)
        words[lane] = (slot.input[lane] & ~open[lane]) |
                      (getTrialValue(trial, slot.reg, lane) & open[lane]);
    }
    wave.next = following;
    instruction.execute(wave);
    flowVaries |= wave.next != destination;
    for (Slot &slot : slots) {
      ArrayRef<uint32_t> words = getWords(wave.registers, slot.reg);
      for (unsigned lane = 0; slot.isWritten && lane < words.size(); ++lane)
        slot.varying[lane] |= words[lane] ^ slot.output[lane];
    }
  }
  wave.group.speculating = false;

  wave.next = destination;
  for (Slot &slot : slots) {
    llvm::MutableArrayRef<uint32_t> words = getWords(wave.registers, slot.reg);
    std::copy_n(slot.output.begin(), words.size(), words.begin());
    if (!slot.isWritten)
      continue;
    std::copy_n(slot.varying.begin(), words.size(),
                getWords(undefined.bits, slot.reg).begin());
    undefined.update(slot.reg, origin);
  }

  LaneMask openLanes = undefined.bits.get(wave.getMaskRange(kExec));
  if (flowVaries || openLanes) {
    wave.group.report(wave, Fault::Uninitialized,
                      firstLane(openLanes ? openLanes : wave.getExec()),
                      "decides control flow in a way that " +
                          ::describeOrigin(origin ? origin : &instruction));
    undefined.define({kExec, 2});
  }
}
