//===- MachineMiscompiles.cpp - Faults of the passes on machine code ------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workarounds.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

/// The value of an operand that is a constant, or a move of one.
static std::optional<int64_t>
getConstant(const MachineOperand &operand,
            const MachineRegisterInfo &registers) {
  const MachineOperand *source = &operand;
  if (const MachineInstr *move =
          operand.isReg() ? registers.getUniqueVRegDef(operand.getReg())
                          : nullptr;
      move && move->isMoveImmediate())
    source = &move->getOperand(1);
  return source->isImm() ? std::optional(source->getImm()) : std::nullopt;
}

/// Whether the SDWA form of the instruction can sign-extend its sources. Those
/// of floats have negation in the place of that modifier.
static bool extendsSigns(StringRef opcode) {
  // The sources' type comes last, before the encoding.
  StringRef type = opcode.rsplit("_e").first.rsplit('_').second;
  return !type.starts_with("F") && !type.starts_with("BF") &&
         !opcode.starts_with("V_CNDMASK");
}

namespace {
/// The SDWA peephole makes a byte or a half with its sign the source selection
/// of the next instruction. That is wrong for an instruction on floats, and for
/// a 16-bit shift, which leaves the upper half 0. The peephole does not know a
/// count that is larger by the width, of which the hardware ignores that bit.
struct HideSignsFromSdwa : MachineFunctionPass {
  HideSignsFromSdwa() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    for (MachineBasicBlock &block : function)
      for (MachineInstr &instruction : block)
        hide(instruction, *function.getSubtarget().getInstrInfo(),
             function.getRegInfo());
    return true;
  }

  static void hide(MachineInstr &instruction, const TargetInstrInfo &names,
                   const MachineRegisterInfo &registers) {
    StringRef opcode = names.getName(instruction.getOpcode());
    bool isShort = opcode.starts_with("V_ASHRREV_I16_e");
    bool isField = opcode.starts_with("V_BFE_I32_e");
    if (!isShort && !isField && !opcode.starts_with("V_ASHRREV_I32_e"))
      return;
    auto takesSign = [&](const MachineInstr &user) {
      return extendsSigns(names.getName(user.getOpcode()));
    };
    if (!isShort && all_of(registers.use_nodbg_instructions(
                               instruction.getOperand(0).getReg()),
                           takesSign))
      return;
    MachineOperand &count = instruction.getOperand(isField ? 2 : 1);
    int width = isShort ? 16 : 32;
    if (std::optional<int64_t> bits = getConstant(count, registers);
        bits && *bits % 8 == 0 && *bits < width)
      count.ChangeToImmediate(*bits + width);
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};

/// On gfx950, the hazard recognizer lets a vector instruction overwrite the
/// result of a 16x16 MFMA of f64 as soon as on gfx942, where that is twice as
/// fast. It matters where part of the result is unused.
struct WaitForF64Mfma : MachineFunctionPass {
  WaitForF64Mfma() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    constexpr int kWaitStates = 19;
    const TargetSubtargetInfo &chip = function.getSubtarget();
    if (!chip.checkFeatures("+gfx950-insts"))
      return false;
    for (MachineBasicBlock &block : function)
      for (MachineInstr &mfma : block)
        if (chip.getInstrInfo()
                ->getName(mfma.getOpcode())
                .starts_with("V_MFMA_F64_16X16"))
          guard(block, std::next(mfma.getIterator()),
                mfma.getOperand(0).getReg(), kWaitStates);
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
      left -= opcode == "S_NOP"
                  ? next->getOperand(0).getImm() + 1
                  : !next->isMetaInstruction() && !next->isInlineAsm();
    }
    if (left > 0)
      for (MachineBasicBlock *successor : block.successors())
        guard(*successor, successor->begin(), result, left);
  }

  static inline char ID; // NOLINT(readability-identifier-naming)
};

struct CodeGenerator : legacy::PassManager {
  void add(Pass *pass) override {
    if (pass->getPassName() == "SI Peephole SDWA")
      PassManager::add(new HideSignsFromSdwa);
    bool findsHazards = pass->getPassName() == "Post RA hazard recognizer";
    PassManager::add(pass);
    if (findsHazards)
      PassManager::add(new WaitForF64Mfma);
  }
};
} // namespace

std::unique_ptr<legacy::PassManager> mlir::ck::createCodeGenerator() {
  return std::make_unique<CodeGenerator>();
}
