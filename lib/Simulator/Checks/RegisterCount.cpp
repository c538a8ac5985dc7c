//===- RegisterCount.cpp - Registers beyond the descriptor's --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Checks.h"
#include "Workgroup.h"

using namespace ck::sim;
using namespace llvm::amdhsa;

namespace {
class RegisterCountChecker final : public Observer {
public:
  explicit RegisterCountChecker(const Launch &launch);

  /// Returns a register of `instruction` that is not allocated, and the size of
  /// its file.
  std::optional<std::pair<Register, unsigned>>
  findExcess(const Instruction &instruction) const;

  bool seesInstructions() const override { return true; }
  void beforeInstruction(Wave &wave) override {
    if (auto excess = findExcess(*wave.current))
      wave.group.report(wave, Fault::RegisterCount, firstLane(wave.getExec()),
                        "uses " + getRegisterName(excess->first) +
                            ", but the kernel descriptor allocates " +
                            Twine(excess->second) + " such registers");
  }

private:
  unsigned sgprs = kNumSgprs;
  unsigned vgprs;
  unsigned agprs;
};
} // namespace

RegisterCountChecker::RegisterCountChecker(const Launch &launch) {
  const kernel_descriptor_t &descriptor = launch.kernel.descriptor;
  vgprs = agprs = launch.kernel.getNumVectorRegisters();
  if (launch.getChip().architecture.unifiedRegisterFile) {
    unsigned firstAgpr = std::min(
        vgprs, 4 * (1 + getField(descriptor.compute_pgm_rsrc3,
                                 COMPUTE_PGM_RSRC3_GFX90A_ACCUM_OFFSET)));
    agprs -= firstAgpr;
    // AGPRs are another name for the end of the allocation, so VGPRs may reach
    // into it as long as the code names no AGPR.
    if (launch.kernel.program->numAgprs)
      vgprs = firstAgpr;
  }
  // Later generations give every wave all SGPRs.
  if (!launch.getChip().isAtLeast(Generation::Gfx10))
    sgprs =
        8 * (1 + getField(descriptor.compute_pgm_rsrc1,
                          COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT));
}

std::optional<std::pair<Register, unsigned>>
RegisterCountChecker::findExcess(const Instruction &instruction) const {
  for (RegisterRange range : llvm::concat<const RegisterRange>(
           instruction.reads, instruction.writes)) {
    if (range.first >= kNumSgprs && !isVector(range.first))
      continue;
    auto [first, count] = range.first >= kFirstAgpr
                              ? std::pair(kFirstAgpr, agprs)
                          : isVector(range.first) ? std::pair(kFirstVgpr, vgprs)
                                                  : std::pair(0u, sgprs);
    if (range.end() > first + count)
      return std::pair(range.end() - 1, count);
  }
  return std::nullopt;
}

std::unique_ptr<Observer>
ck::sim::createRegisterCountChecker(const Launch &launch) {
  auto checker = std::make_unique<RegisterCountChecker>(launch);
  for (const Instruction &instruction : launch.kernel.program->instructions)
    if (instruction.applyIndex || checker->findExcess(instruction))
      return checker;
  return nullptr;
}
