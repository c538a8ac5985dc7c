//===- Definedness.h - Results that depend on garbage -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_DEFINEDNESS_H
#define CK_SIMULATOR_CHECKS_DEFINEDNESS_H

#include "Wave.h"

namespace ck::sim {

/// Follows undefined bits through computations, and reports those that reach an
/// address or decide control flow. Stores report the rest.
///
/// No opcode needs a rule for this. An instruction with undefined inputs is
/// tried with several values in their place, and the bits of its results that
/// vary are undefined. So garbage that is masked, shifted out or not selected
/// raises no alarm, while 0.0 times garbage, which may be a NaN, does.
class DefinednessChecker {
public:
  /// Whether `burst` uses only registers that are defined in every lane, and so
  /// leaves nothing to follow.
  static bool coversBurst(const Wave &wave, const Burst &burst);
  /// Executes `wave.current`.
  void execute(Wave &wave);

private:
  /// A register that the instruction names. A scalar uses only lane 0.
  struct Slot {
    Register reg;
    bool isWritten;
    Row input;
    Row output;
    Row varying;
  };

  void executeTrials(Wave &wave, const Instruction *origin);
  void collectSlots(Wave &wave);

  std::vector<Slot> slots;
};

/// Returns a phrase that says where the undefined bits of `reg` came from.
std::string describeOrigin(const Wave &wave, Register reg);

} // namespace ck::sim

#endif // CK_SIMULATOR_CHECKS_DEFINEDNESS_H
