//===- ComputeUnit.h - Replaying workgroups clock by clock ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_COMPUTEUNIT_H
#define CK_LIB_SIMULATOR_TIMING_COMPUTEUNIT_H

#include "Timing/Trace.h"
#include "Timing/Traffic.h"

#include "llvm/ADT/BitVector.h"

namespace ck::sim {

/// X(name, text) for each thing on which a SIMD can spend a clock. While its
/// matrix unit is idle, the clock is shared among what its waves are doing.
#define CK_SIM_ACTIVITIES(X)                                                   \
  X(Matrix, "matrix")                                                          \
  X(VectorAlu, "vector_alu")                                                   \
  X(OtherIssue, "other_issue")                                                 \
  X(Dependency, "dependency")                                                  \
  X(LdsQueueFull, "lds_queue")                                                 \
  X(LdsWait, "lds_wait")                                                       \
  X(MemoryQueueFull, "memory_queue")                                           \
  X(MemoryWait, "memory_wait")                                                 \
  X(ScalarWait, "scalar_wait")                                                 \
  X(Barrier, "barrier")                                                        \
  X(NoWave, "no_wave")

#define CK_SIM_ENUMERATOR(name, text) name,
enum class Activity : uint8_t { CK_SIM_ACTIVITIES(CK_SIM_ENUMERATOR) };
#undef CK_SIM_ENUMERATOR

#define CK_SIM_TEXT(name, text) StringRef(text),
constexpr std::array kActivityNames = {CK_SIM_ACTIVITIES(CK_SIM_TEXT)};
#undef CK_SIM_TEXT

/// Where a wave is: before it first enters the main loop, inside, or outside
/// again.
enum Phase : uint8_t { Prologue, MainLoop, Epilogue };
constexpr std::array<StringRef, 3> kPhaseNames = {"prologue", "main_loop",
                                                  "epilogue"};

constexpr std::array<StringRef, 7> kResourceNames = {
    "vector_port", "lds_banks", "lds_port", "l1", "l2", "fabric", "memory"};

/// Where a unit's clocks went. All but `cycles` are shares of them.
struct UnitTiming {
  Cycles cycles = 0;
  std::array<double, kActivityNames.size()> activities = {};
  std::array<double, kPhaseNames.size()> phases = {};
  /// How busy each was, or the unit's share of it.
  std::array<double, kResourceNames.size()> resources = {};
};

/// All that a unit needs to know of a launch.
struct UnitSetup {
  const Launch &launch;
  const Parameters &parameters;
  ArrayRef<Cost> costs;
  const llvm::BitVector &mainLoop;
  const Traffic &traffic;
  double activeUnits;
  /// May be null.
  Trace *trace;
};

/// Runs the workgroups on one unit, as many at once as fit.
UnitTiming replay(const UnitSetup &setup, ArrayRef<WorkgroupRecord> records);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_COMPUTEUNIT_H
