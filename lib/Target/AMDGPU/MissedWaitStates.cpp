//===- MissedWaitStates.cpp - Hazards that LLVM overlooks -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/ScheduleHazardRecognizer.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

constexpr int kLongestHazard = 19;

static int countWaitStates(const MachineInstr &instruction) {
  if (instruction.isBundle() || instruction.isMetaInstruction() ||
      instruction.isInlineAsm())
    return 0;
  const TargetInstrInfo *info =
      instruction.getMF()->getSubtarget().getInstrInfo();
  return info->getName(instruction.getOpcode()) == "S_NOP"
             ? instruction.getOperand(0).getImm() + 1
             : 1;
}

namespace {
/// The hazard recognizer walks back through each block once, so where two paths
/// lead from a hazard it may measure the longer one. It takes predecessors in
/// their order, so this puts the shortest path first and asks again, even if
/// later `s_nop`s have made the other path too long to see. It also
/// counts a jump that a taken branch before it skips, so those are left out
/// meanwhile.
struct WaitOnShortestPaths : MachineFunctionPass {
  WaitOnShortestPaths() : MachineFunctionPass(ID) {}

  /// The shortest path from the end of a block to the start of a later one.
  struct Path {
    MachineBasicBlock *next;
    int waitStates;
  };
  using Paths = MapVector<MachineBasicBlock *, Path>;

  /// Adds the paths to `block`, whose start is `waitStates` before the goal.
  static void findPaths(MachineBasicBlock &block, int waitStates,
                        Paths &paths) {
    for (MachineBasicBlock *earlier : block.predecessors()) {
      auto [known, isNew] = paths.insert({earlier, {&block, waitStates}});
      if (!isNew) {
        if (known->second.waitStates <= waitStates)
          continue;
        known->second = {&block, waitStates};
      }
      int total = waitStates;
      for (MachineInstr &instruction : reverse(earlier->instrs())) {
        total += countWaitStates(instruction);
        if (total > kLongestHazard)
          break;
      }
      if (total <= kLongestHazard)
        findPaths(*earlier, total, paths);
    }
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    // Later chips count instructions in hardware.
    if (function.getSubtarget().checkFeatures("+gfx10-insts"))
      return false;
    const TargetInstrInfo *info = function.getSubtarget().getInstrInfo();
    std::unique_ptr<ScheduleHazardRecognizer> recognizer(
        info->CreateTargetPostRAHazardRecognizer(function));
    DenseMap<MachineBasicBlock *, MachineInstr *> jumps;
    for (MachineBasicBlock &block : function)
      if (hasNItemsOrMore(block.terminators(), 2))
        jumps[&block] = block.remove(&block.back());
    for (MachineBasicBlock &block : function) {
      Paths paths;
      findPaths(block, 0, paths);
      for (auto [start, shortest] : paths) {
        MachineBasicBlock *from = start;
        do {
          MachineBasicBlock *to = paths.lookup(from).next;
          std::iter_swap(to->pred_begin(), find(to->predecessors(), from));
          from = to;
        } while (from != &block);
        int passed = shortest.waitStates;
        for (MachineInstr &instruction : block) {
          if (passed > kLongestHazard)
            break;
          if (unsigned missing = recognizer->PreEmitNoops(&instruction))
            info->insertNoops(block, instruction, missing);
          passed += countWaitStates(instruction);
        }
      }
    }
    for (auto [block, jump] : jumps)
      block->push_back(jump);
    return true;
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};

/// On gfx950, the hazard recognizer lets a vector instruction overwrite the
/// result of a 16x16 MFMA of f64 as soon as on gfx942, where that is twice as
/// fast. It matters where part of the result is unused.
struct WaitForF64Mfma : MachineFunctionPass {
  WaitForF64Mfma() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetSubtargetInfo &chip = function.getSubtarget();
    if (!chip.checkFeatures("+gfx950-insts"))
      return false;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &mfma : block)
        if (chip.getInstrInfo()
                ->getName(mfma.getOpcode())
                .starts_with("V_MFMA_F64_16X16"))
          guard(block, std::next(mfma.getIterator()),
                mfma.getOperand(0).getReg(), kLongestHazard);
    return true;
  }

  /// Keeps writes of `result` from the `left` wait states from `next` on.
  static void guard(MachineBasicBlock &block, MachineBasicBlock::iterator next,
                    Register result, int left) {
    const TargetSubtargetInfo &chip = block.getParent()->getSubtarget();
    for (; left > 0 && next != block.end(); ++next) {
      StringRef opcode = chip.getInstrInfo()->getName(next->getOpcode());
      if (opcode.starts_with("V_") && !opcode.starts_with("V_MFMA") &&
          next->modifiesRegister(result, chip.getRegisterInfo()))
        return chip.getInstrInfo()->insertNoops(block, next, left);
      left -= countWaitStates(*next);
    }
    if (left > 0)
      for (MachineBasicBlock *successor : block.successors())
        guard(*successor, successor->begin(), result, left);
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};

/// On gfx1250, vector instructions run beside a WMMA or a transcendental, and
/// must leave its registers alone meanwhile. The hazard recognizer misses the
/// results of a dual-issued pair, and counts copies as vector instructions.
struct WaitForCoexecution : MachineFunctionPass {
  WaitForCoexecution() : MachineFunctionPass(ID) {}

  static StringRef getName(const MachineInstr &instruction) {
    return instruction.getMF()->getSubtarget().getInstrInfo()->getName(
        instruction.getOpcode());
  }

  /// The vector instructions that can run beside `instruction`.
  static int countSlots(const MachineInstr &instruction) {
    StringRef name = getName(instruction);
    if (name.starts_with("V_WMMA"))
      return name.contains("IU8") ? 8 : 4;
    return name.consume_front("V_") &&
           is_contained(
               {"EXP", "LOG", "RCP", "RSQ", "SQRT", "SIN", "COS", "TANH"},
               name.split('_').first) &&
           !name.contains("F64");
  }

  /// How many vector instructions must still come between `first` and `next`,
  /// where `left` of the slots are open.
  static int countMissing(const MachineInstr &first, const MachineInstr &next,
                          int left) {
    const TargetRegisterInfo *info =
        first.getMF()->getSubtarget().getRegisterInfo();
    // Of a WMMA, these are the result and the two factors.
    auto getRegisters = [](const MachineInstr &instruction) {
      SmallVector<Register> registers;
      for (const MachineOperand &operand : instruction.explicit_operands())
        if (operand.isReg() && registers.size() < 3)
          registers.push_back(operand.getReg());
      return registers;
    };
    SmallVector<Register> used = getRegisters(first);
    if (getName(first).starts_with("V_WMMA") &&
        getName(next).starts_with("V_WMMA"))
      return any_of(drop_begin(getRegisters(next)),
                    [&](Register r) { return info->regsOverlap(r, used[0]); })
                 ? left + 1
                 : 0;
    // Transcendentals share a unit, and so follow each other.
    if (countSlots(first) == 1 && countSlots(next) == 1)
      return 0;
    return next.readsRegister(used[0], info) ||
                   any_of(drop_begin(used, countSlots(first) == 1),
                          [&](Register r) {
                            return next.modifiesRegister(r, info);
                          })
               ? left
               : 0;
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetSubtargetInfo &chip = function.getSubtarget();
    if (!chip.checkFeatures("+gfx1250-insts"))
      return false;
    const TargetInstrInfo &info = *chip.getInstrInfo();
    static const unsigned nop =
        *find_if(seq(info.getNumOpcodes()), [&](unsigned opcode) {
          return info.getName(opcode) == "V_NOP_e32";
        });
    for (MachineBasicBlock &block : function)
      for (MachineInstr &first : block)
        if (int slots = countSlots(first)) {
          DenseMap<MachineBasicBlock *, int> checked;
          guard(block, std::next(first.getIterator()), first, info.get(nop),
                slots, checked);
        }
    return true;
  }

  /// Checks the vector instructions from `next` on, where `left` slots are
  /// open. `checked` has the most with which each block was entered.
  static void guard(MachineBasicBlock &block, MachineBasicBlock::iterator next,
                    const MachineInstr &first, const MCInstrDesc &nop, int left,
                    DenseMap<MachineBasicBlock *, int> &checked) {
    for (; left >= 0 && next != block.end(); ++next) {
      if (!getName(*next).starts_with("V_"))
        continue;
      for (int missing = countMissing(first, *next, left); missing > 0;
           --missing, --left)
        BuildMI(block, next, next->getDebugLoc(), nop);
      --left;
    }
    for (MachineBasicBlock *successor : block.successors())
      if (left > checked.lookup_or(successor, -1)) {
        checked[successor] = left;
        guard(*successor, successor->begin(), first, nop, left, checked);
      }
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};

/// On gfx1250, `s_set_vgpr_msb` must not directly follow a write of MODE. The
/// back end sees to that only with a feature that we avoid.
struct WaitAfterModeWrites : MachineFunctionPass {
  WaitAfterModeWrites() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetSubtargetInfo &chip = function.getSubtarget();
    if (!chip.checkFeatures("+gfx1250-insts"))
      return false;
    const TargetInstrInfo &info = *chip.getInstrInfo();
    for (MachineBasicBlock &block : function)
      for (MachineInstr &write : block)
        if (info.getName(write.getOpcode()).starts_with("S_SETREG"))
          info.insertNoops(block, std::next(write.getIterator()), 1);
    return true;
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};
} // namespace

void mlir::ck::addMissedWaitStates(legacy::PassManager &passes) {
  passes.add(new WaitOnShortestPaths);
  passes.add(new WaitForF64Mfma);
  passes.add(new WaitForCoexecution);
  passes.add(new WaitAfterModeWrites);
}
