//===- Tuning.h - Fitted numbers for each family of chips -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_HARDWARE_TUNING_H
#define CK_HARDWARE_TUNING_H

namespace mlir::ck {

/// What the hardware's rates leave open in the cost model of a matmul. They
/// were fitted to the times of several hundred kernels: for AMD those of our
/// own timing model, and for NVIDIA an H200's.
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

// clang-format off
constexpr Tuning kCdnaTuning = {
    .cost = {.shared = 1, .cache = 1.1, .vector = 1.4, .issue = 1.2, .latency = 1.2,
             .overlapped = 10, .overlappedBarrier = 115, .plain = 1.4, .plainBarrier = 100,
             .start = 1170, .epilogue = 0.9, .store = 0.62, .loneWave = 1,
             .sharing = 3.4, .memorySharing = 3.8,
             .memory = 1.1, .fills = 1, .launch = 0.56, .partialSums = 1.2},
    .overheadRegisters = 18};

constexpr Tuning kRdnaTuning = {
    .cost = {.shared = 0.5, .cache = 0.62, .vector = 1.7, .issue = 1.1, .latency = 1.8,
             .overlapped = 6, .overlappedBarrier = 31, .plain = 1.3, .plainBarrier = 142,
             .start = 1400, .epilogue = 1.1, .store = 0.94, .loneWave = 1,
             .sharing = 2.7, .memorySharing = 4.2,
             .memory = 1, .fills = 1, .launch = 0.84, .partialSums = 0.94},
    .overheadRegisters = 18, .operandMargin = 16, .operandGaps = 24};

constexpr Tuning kNvidiaTuning = {
    .cost = {.shared = 1.1, .cache = 0.65, .vector = 1, .issue = 15, .latency = 1.9,
             .overlapped = 20, .overlappedBarrier = 45, .plain = 3, .plainBarrier = 55,
             .start = 700, .epilogue = 0.8, .store = 0.8, .loneWave = 1.8,
             .sharing = 3.4, .memorySharing = 1.9,
             .memory = 0.4, .fills = 0.6, .launch = 0.57, .partialSums = 1.3},
    // ptxas has no scalar registers for some of what AMD keeps there.
    .overheadRegisters = 36, .operandMargin = 16, .operandGaps = 24,
    .widensFloat8 = true, .ordersSharedLoads = true, .needsRegisterLimit = true};
// clang-format on

} // namespace mlir::ck

#endif // CK_HARDWARE_TUNING_H
