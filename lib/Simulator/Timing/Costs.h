//===- Costs.h - What each instruction costs --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_COSTS_H
#define CK_LIB_SIMULATOR_TIMING_COSTS_H

#include "Timing/Parameters.h"

namespace ck::sim {

/// At each of its chances, a SIMD issues at most one instruction to each port,
/// and all from different waves.
enum Port : uint8_t {
  VectorPort,
  ScalarPort,
  LdsPort,
  MemoryPort,
  BranchPort,
  kNumPorts,
  /// Waits, barriers and hints need none.
  NoPort = kNumPorts
};

/// The part of an instruction's timing that the code alone decides.
struct Cost {
  /// How many instructions back a dependency is looked for.
  static constexpr unsigned kWindow = 15;

  /// An operand that the instruction `distance` before gives, so many clocks
  /// after its issue.
  struct Dependency {
    uint8_t distance = 0;
    uint8_t latency = 0;
  };

  InstructionClass kind = InstructionClass::Other;
  Port port = NoPort;
  Queue queue = NoQueue;
  /// The clocks until its wave, and until its port, can issue again.
  uint16_t waveCycles = 0;
  uint16_t portCycles = 0;
  uint16_t matrixCycles = 0;
  /// On the latest vector instruction, and on the latest matrix instruction.
  std::array<Dependency, 2> dependencies;
  std::optional<uint8_t> priority;
  /// It cannot issue beside a matrix instruction of any wave.
  bool awaitsMatrixUnit = false;
};

/// Returns the cost of each of the kernel's instructions.
std::vector<Cost> getCosts(const Kernel &kernel, const Parameters &parameters);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_COSTS_H
