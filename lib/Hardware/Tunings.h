//===- Tunings.h - The fitted numbers of each family ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// `python bench/chooser.py` fits the cost weights: AMD's to our own timing
// model, and NVIDIA's to a card. docs/tuning.md says where each row comes from.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_HARDWARE_TUNINGS_H
#define CK_LIB_HARDWARE_TUNINGS_H

#include "CK/Hardware/Tuning.h"

namespace mlir::ck {

// clang-format off
constexpr Tuning kCdnaTuning = {
    .cost = {.shared = 1, .cache = 1.1, .vector = 1.4, .issue = 1.2, .latency = 1.2,
             .overlapped = 10, .overlappedBarrier = 115, .plain = 1.4, .plainBarrier = 100,
             .start = 1170, .epilogue = 0.9, .store = 0.62, .loneWave = 1,
             .sharing = 3.4, .memorySharing = 3.8,
             .memory = 1.1, .fills = 1, .launch = 0.56, .partialSums = 1.2, .power = 0},
    .overheadRegisters = 18};

// The timing model knows the power limit of these chips alone.
constexpr Tuning kCdna3Tuning = {
    .cost = {.shared = 0.95, .cache = 1.2, .vector = 1.8, .issue = 1.9, .latency = 1.5,
             .overlapped = 4.5, .overlappedBarrier = 90, .plain = 2.5, .plainBarrier = 91,
             .start = 510, .epilogue = 0.34, .store = 0.3, .loneWave = 1,
             .sharing = 2.7, .memorySharing = 3.5,
             .memory = 1.7, .fills = 1, .launch = 0.74, .partialSums = 1.4, .power = 1.4},
    .overheadRegisters = 18};

constexpr Tuning kCdna5Tuning = {
    .cost = {.shared = 1, .cache = 1, .vector = 1.4, .issue = 1.1, .latency = 1.5,
             .overlapped = 8, .overlappedBarrier = 40, .plain = 1.4, .plainBarrier = 120,
             .start = 1200, .epilogue = 1, .store = 0.8, .loneWave = 1,
             .sharing = 2.7, .memorySharing = 4,
             .memory = 1, .fills = 1, .launch = 0.8, .partialSums = 1, .power = 0},
    .overheadRegisters = 18, .operandMargin = 16, .operandGaps = 24};

constexpr Tuning kRdnaTuning = {
    .cost = {.shared = 0.5, .cache = 0.62, .vector = 1.7, .issue = 1.1, .latency = 1.8,
             .overlapped = 6, .overlappedBarrier = 31, .plain = 1.3, .plainBarrier = 142,
             .start = 1400, .epilogue = 1.1, .store = 0.94, .loneWave = 1,
             .sharing = 2.7, .memorySharing = 4.2,
             .memory = 1, .fills = 1, .launch = 0.84, .partialSums = 0.94, .power = 0},
    .overheadRegisters = 18, .operandMargin = 16, .operandGaps = 24};

constexpr Tuning kNvidiaTuning = {
    .cost = {.shared = 0.71, .cache = 0.8, .vector = 0.092, .issue = 1.6, .latency = 2,
             .overlapped = 22, .overlappedBarrier = 70, .plain = 2.1, .plainBarrier = 52,
             .start = 510, .epilogue = 0.68, .store = 1.8, .loneWave = 1.3,
             .sharing = 2.9, .memorySharing = 5.1,
             .memory = 1.2, .fills = 0.6, .launch = 0.4, .partialSums = 1.6, .power = 1,
             .tmaStore = 0.82},
    // ptxas has no scalar registers for some of what AMD keeps there.
    .overheadRegisters = 36, .operandMargin = 16, .operandGaps = 24,
    .widensFloat8 = true, .ordersSharedLoads = true, .needsRegisterLimit = true};
// clang-format on

} // namespace mlir::ck

#endif // CK_LIB_HARDWARE_TUNINGS_H
