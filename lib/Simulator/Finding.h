//===- Finding.h - What the simulator reports -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_FINDING_H
#define CK_SIMULATOR_FINDING_H

#include "Instruction.h"

#include <map>

namespace ck::sim {

using Dim3 = std::array<uint32_t, 3>;

enum class Fault {
  MissingWait,
  WaitStates,
  DualIssue,
  LdsRace,
  BarrierMismatch,
  OutOfBounds,
  Misaligned,
  ReadOnlyStore,
  GlobalRace,
  Uninitialized,
  Ambiguous,
  RegisterCount,
  EndlessKernel,
  BadJump,
  Trap,
  Unsupported,
};

struct Finding {
  Fault fault;
  Dim3 workgroup;
  unsigned wave;
  unsigned lane;
  /// The memory that was accessed, if any.
  std::optional<uint64_t> address;
  const Instruction *instruction;
  /// What the lane did, as a phrase that starts with a verb.
  std::string message;

  std::string format(StringRef kernel) const;
};

/// What the code alone shows to be wrong with an instruction. It becomes a
/// finding if the instruction runs.
struct Hazard {
  Fault fault;
  std::string message;
};
using Hazards = std::map<const Instruction *, Hazard>;

std::string formatId(Dim3 id);

} // namespace ck::sim

#endif // CK_SIMULATOR_FINDING_H
