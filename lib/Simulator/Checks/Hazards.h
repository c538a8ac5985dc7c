//===- Hazards.h - What the hardware leaves to software ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// These rules concern only the order of instructions, so they are applied once
// to a kernel's code, along every path, and cost a clean kernel no time.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_HAZARDS_H
#define CK_SIMULATOR_CHECKS_HAZARDS_H

#include "CodeObject.h"
#include "Observer.h"

namespace ck::sim {

Hazards findHazards(const Kernel &kernel);

/// Returns an observer that reports the hazards which a wave reaches, or null
/// if there are none.
std::unique_ptr<Observer> createHazardReporter(const Hazards &hazards);

/// Finds instructions that follow another too closely.
void findMissingWaitStates(const Kernel &kernel, Hazards &hazards);
/// Finds gfx12's reads of SGPRs that lack an s_wait_alu.
void findScalarHazards(const Kernel &kernel, Hazards &hazards);
/// Finds VOPD pairs whose halves need the same port of a register bank.
void findBankConflicts(const Kernel &kernel, Hazards &hazards);

/// Returns the indices of the instructions that may run next. Calls and returns
/// are not followed.
SmallVector<unsigned, 2> getSuccessors(const Program &program, unsigned index);

/// The counters that s_wait_alu can wait for, as the bits of their fields.
enum AluCounter : uint32_t {
  SaluSgprWrites = 0x1,
  ValuVccWrites = 0x2,
  ValuSgprWrites = 0xe00,
  ValuVgprWrites = 0xf000,
};

/// Whether `instruction` waits until `counter` is zero.
bool drains(const Instruction &instruction, AluCounter counter);

} // namespace ck::sim

#endif // CK_SIMULATOR_CHECKS_HAZARDS_H
