//===- Hazards.cpp - What the hardware leaves to software -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
class HazardReporter final : public Observer {
public:
  explicit HazardReporter(const Hazards &hazards) : hazards(hazards) {}

  bool seesInstructions() const override { return true; }
  bool coverBurst(Wave &wave, const Burst &burst) override {
    return hazards.lower_bound(wave.next) ==
           hazards.lower_bound(wave.next + burst.size);
  }
  void beforeInstruction(Wave &wave) override {
    if (auto entry = hazards.find(wave.current);
        entry != hazards.end() && (entry->second.fault != Fault::WaitStates ||
                                   wave.group.launch.options.waitStates))
      wave.group.report(wave, entry->second.fault, firstLane(wave.getExec()),
                        entry->second.message);
  }

private:
  const Hazards &hazards;
};
} // namespace

std::unique_ptr<Observer>
ck::sim::createHazardReporter(const Hazards &hazards) {
  return hazards.empty() ? nullptr : std::make_unique<HazardReporter>(hazards);
}

Hazards ck::sim::findHazards(const Kernel &kernel) {
  Hazards hazards;
  findMissingWaitStates(kernel, hazards);
  findBankConflicts(kernel, hazards);
  if (kernel.codeObject->getChip().architecture.hazards == Gfx120x)
    findScalarHazards(kernel, hazards);
  return hazards;
}

SmallVector<unsigned, 2> ck::sim::getSuccessors(const Program &program,
                                                unsigned index) {
  const Instruction &instruction = program.instructions[index];
  SmallVector<unsigned, 2> successors;
  if (instruction.kind == InstructionClass::Branch &&
      !instruction.writes.empty())
    return successors;
  if (instruction.fallsThrough)
    successors.push_back(index + 1);
  if (std::optional<unsigned> target = program.getTarget(instruction))
    successors.push_back(*target);
  return successors;
}

bool ck::sim::drains(const Instruction &instruction, AluCounter counter) {
  StringRef name = instruction.getMnemonic();
  return (name == "s_wait_alu" || name == "s_waitcnt_depctr") &&
         !(instruction.firstWord & counter);
}
