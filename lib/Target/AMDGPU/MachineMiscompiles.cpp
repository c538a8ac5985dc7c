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

struct CodeGenerator : legacy::PassManager {
  void add(Pass *pass) override {
    if (pass->getPassName() == "SI Peephole SDWA")
      PassManager::add(new HideSignsFromSdwa);
    bool findsHazards = pass->getPassName() == "Post RA hazard recognizer";
    PassManager::add(pass);
    if (findsHazards)
      mlir::ck::addMissedWaitStates(*this);
  }
};
} // namespace

std::unique_ptr<legacy::PassManager> mlir::ck::createCodeGenerator() {
  return std::make_unique<CodeGenerator>();
}
