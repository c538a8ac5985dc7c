//===- Options.h - The simulator's settings ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_OPTIONS_H
#define CK_SIMULATOR_OPTIONS_H

#include "Support.h"

namespace ck::sim {

/// The values of CKSimTiming.
enum class TimingMode { Off, On, Only };

/// The values of CKSimApproximation.
enum class ApproximationMode : uint16_t { Nearest, Down, Up, Mixed };

/// The settings of CK-c/Simulator.h.
struct Options {
  static constexpr uint64_t kDefaultInstructionLimit = 1 << 28;

  bool checks = true;
  bool waitStates = true;
  bool printFindings = true;
  bool printTimings = false;
  bool exitOnFindings = false;
  bool progress = true;
  uint64_t sampleSize = 0;
  uint64_t sampleSeed = 0;
  uint64_t wholeLaunches = 0;
  uint64_t threads = 0;
  TimingMode timing = TimingMode::Off;
  bool trace = false;
  uint64_t instructionLimit = kDefaultInstructionLimit;
  ApproximationMode approximation = ApproximationMode::Nearest;

  bool isTimed() const { return timing != TimingMode::Off || printTimings; }

  /// Sets a CKSimOption. Returns false if there is no such option or value.
  bool set(unsigned option, uint64_t value);
  /// Sets the options that CK_SIM_ variables name.
  Error readEnvironment();
};

} // namespace ck::sim

#endif // CK_SIMULATOR_OPTIONS_H
