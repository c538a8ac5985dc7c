//===- Parameters.h - The constants of the timing model ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Parameters.cpp gives the source of each value. Times are in shader clocks.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_PARAMETERS_H
#define CK_LIB_SIMULATOR_TIMING_PARAMETERS_H

#include "Launch.h"

namespace ck::sim {

using llvm::MutableArrayRef;

using Cycles = int64_t;

/// A "unit" is what a workgroup runs on: a CU, or RDNA's pair of them.
constexpr unsigned kSimdsPerUnit = 4;

struct CoreParameters {
  unsigned cusPerUnit;
  /// The clocks from one chance of a SIMD to issue to the next.
  unsigned issueInterval;
  unsigned lanesPerClock;
  unsigned waveSlots;
  /// For each lane of a SIMD, in waves of the default size.
  unsigned registers;
  unsigned registerGranule;
  unsigned ldsBytes;
  unsigned ldsGranule;
  /// What a pair of SIMDs can send to the LDS in a clock, and get from it.
  unsigned ldsPortBytes;
  /// How many accesses of different pairs of SIMDs the banks serve at once.
  unsigned ldsBankSets;
  /// The clocks for which a matrix instruction keeps other vector instructions
  /// out, or 0 for all of its own.
  unsigned matrixIssueCycles;
  /// Whether f32 and f64 matrix instructions keep them out throughout.
  bool wideMatrixBlocks;
  /// Whether a wave issues nothing during its matrix instruction, unless it has
  /// set the bit of SCHED_MODE that allows it.
  bool matrixStallsWave;
  /// From the end of a matrix instruction until a dot product or packed f32
  /// arithmetic can issue, or nothing if those can issue beside it.
  std::optional<unsigned> packedDelay;
  /// From the end of a matrix instruction until its result can be read, other
  /// than as the next one's addend.
  unsigned matrixDrain;
  /// Likewise for a vector instruction.
  unsigned vectorDrain;
  /// How many times as long as others these instructions take.
  unsigned transcendentalFactor;
  unsigned integerMultiplyFactor;
  unsigned doubleFactor;
};

struct MemoryParameters {
  /// The CUs of the product that was measured. Rates scale with their number.
  unsigned computeUnits;
  /// The dies, each with an L2 of its own.
  unsigned dies;
  unsigned l1Bytes;
  /// The bytes that it gives in a clock.
  unsigned l1Rate;
  unsigned lastLevelMiB;
  unsigned l1Latency;
  unsigned l2Latency;
  unsigned lastLevelLatency;
  unsigned memoryLatency;
  /// Bytes per clock and die.
  double l2ReadRate;
  double l2WriteRate;
  /// Between a die's L2 and the last-level cache, or 0 if there is none.
  double fabricRate;
  /// For atomics that the fabric performs, or 0 where L2 does.
  double fabricAtomicRate;
  double memoryGBPerSecond;
};

/// The values that hold for every chip.
struct CommonParameters {
  unsigned takenBranch;
  unsigned barrierLatency;
  unsigned scalarLoadLatency;
  unsigned ldsLatency;
  unsigned ldsQueueDepth;
  unsigned memoryQueueDepth;
  /// The L2 writes in pieces of this size, however few of their bytes change.
  unsigned writeBytes;
  unsigned atomicFactor;
  unsigned workgroupsPerCu;
  unsigned dispatchLatency;
};

/// The parameters of one chip.
struct Parameters : CoreParameters, MemoryParameters, CommonParameters {
  explicit Parameters(const Chip &chip);

  /// Returns how many of the launch's workgroups a unit holds at once, and what
  /// keeps that from being more.
  std::pair<unsigned, StringRef> getOccupancy(const Launch &launch) const;

  unsigned units;
  unsigned lineBytes;
  uint64_t l2Bytes;
  double hertz;
  /// Bytes per clock, for the whole chip.
  double memoryRate;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_PARAMETERS_H
