//===- DualIssue.cpp - VOPD's register banks ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each bank of VGPRs has one port for each of the three sources, which both
// halves of a dual-issue instruction share (RDNA3 guide 7.6, RDNA4 and CDNA5
// guides 7.8).
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"
#include "Syntax.h"

using namespace ck::sim;

/// The VGPR that an operation reads through each port, or 0.
using Ports = std::array<Register, 3>;

static Ports getPorts(const Statement &statement) {
  Ports ports = {};
  // The constant of v_dual_fmamk is its second source, so its VGPR is a third.
  for (auto [port, operand] :
       llvm::zip(ports, llvm::drop_begin(statement.operands)))
    port = operand.isVector() ? operand.range.first : 0;
  if (statement.mnemonic.contains("fmac") || statement.mnemonic.contains("acc"))
    ports[2] = statement.operands[0].range.first;
  return ports;
}

void ck::sim::findBankConflicts(const Kernel &kernel, Hazards &hazards) {
  bool isGfx12 = kernel.codeObject->getChip().isAtLeast(Generation::Gfx12);
  for (const Instruction &instruction : kernel.program->instructions) {
    if (!StringRef(instruction.text).starts_with("v_dual_"))
      continue;
    SmallVector<Statement, 2> halves = parseInstruction(instruction.text);
    Ports x = getPorts(halves.front()), y = getPorts(halves.back());
    if (isGfx12 && llvm::all_of(halves, [](const Statement &half) {
          return half.mnemonic == "v_dual_mov_b32";
        }))
      std::swap(y[0], y[2]);
    bool isVopd3 = instruction.firstWord >> 24 == 0xcf;
    for (auto [a, b, banks] :
         llvm::zip_equal(x, y, std::array{4u, 4u, isVopd3 ? 4u : 2u}))
      if (a && b && a % banks == b % banks && (!isGfx12 || a != b))
        hazards.try_emplace(&instruction, Fault::DualIssue,
                            "reads " + getRegisterName(a) + " and " +
                                getRegisterName(b) +
                                " through one port of a register bank");
  }
}
