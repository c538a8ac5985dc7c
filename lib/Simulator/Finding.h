//===- Finding.h - What the simulator reports -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_FINDING_H
#define CK_SIMULATOR_FINDING_H

#include "Instruction.h"

namespace ck::sim {

using Dim3 = std::array<uint32_t, 3>;

enum class Fault {
  MissingWait,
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

std::string formatId(Dim3 id);

} // namespace ck::sim

#endif // CK_SIMULATOR_FINDING_H
