//===- Tuning.h - Fitted numbers for each family of chips -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_HARDWARE_TUNING_H
#define CK_HARDWARE_TUNING_H

namespace mlir::ck {

/// What the hardware's rates leave open in the cost model of a matmul.
/// lib/Hardware/Tunings.h has the values.
struct CostWeights {
  /// Multipliers for what a k step takes of shared memory, of the L2 cache, of
  /// the vector ALU and of the issue slots, and for a load's latency.
  double shared, cache, vector, issue, latency;
  /// For a k step with and without overlap: how sharply its parts blend, and
  /// the cycles that each barrier adds.
  double overlapped, overlappedBarrier, plain, plainBarrier;
  /// The cycles before a tile's first k step, and multipliers for its epilogue
  /// and its stores.
  double start, epilogue, store;
  /// How much slower an epilogue is for a wave that has its SIMD to itself.
  double loneWave;
  /// How sharply the workgroups of a CU blend, and the CUs with memory.
  double sharing, memorySharing;
  /// Multipliers for the time of memory and of filling the caches, and for
  /// split-K's second launch and its bytes.
  double memory, fills, launch, partialSums;
  /// The cycles that the power limit adds for each cycle of the matrix units.
  double power;
  /// What is left of a store's time if TMA makes it.
  double tmaStore = 1;
};

/// Numbers that steer the choice of a schedule and never affect a result.
struct Tuning {
  CostWeights cost;
  /// The registers of a lane for thread ids, addresses and temporaries.
  int overheadRegisters;
  /// Where MMA operands are long register tuples: by how many registers the
  /// estimate has been seen to fall short, and how many the gaps between them
  /// take.
  int operandMargin = 0, operandGaps = 0;
  /// The back end widens 8-bit float operands itself, for a whole k step at
  /// once.
  bool widensFloat8 = false;
  /// The back end orders loads from shared memory itself, and spills if helped.
  bool ordersSharedLoads = false;
  /// Without a limit on registers, the back end may spill to make room for more
  /// workgroups than shared memory allows.
  bool needsRegisterLimit = false;
};

} // namespace mlir::ck

#endif // CK_HARDWARE_TUNING_H
