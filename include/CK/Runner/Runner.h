//===- Runner.h - What ck-run does ------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// docs/ck-run.md describes each option.
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNNER_RUNNER_H
#define CK_RUNNER_RUNNER_H

#include <cstdint>
#include <string>
#include <vector>

namespace mlir::ck {

enum class DeviceChoice { Auto, Hip, Cuda, Simulator };

struct RunOptions {
  std::string file, function, target;

  DeviceChoice device = DeviceChoice::Auto;
  std::string hipLibrary, simulatorLibrary;
  bool checks = true;
  uint64_t sample = 0;

  std::vector<std::string> inputs, outputs, strides, offsets;
  bool inPlace = false;
  uint64_t seed = 0;

  bool printPlan = false, query = false, verify = false, benchmark = false;
  bool timeOnly = false;
  std::string report, trace;

  bool listSchedules = false, tune = false;
  uint64_t tuneBudget = 0;
  std::string tuningDatabase;
  /// Whether findings name the lines of a program that is compiled here.
  bool lineTables = false;
};

enum class RunStatus { Success = 0, BadInput = 1, Fault = 2 };

/// Prints what it finds on standard output, and errors on standard error.
RunStatus run(const RunOptions &options);

} // namespace mlir::ck

#endif // CK_RUNNER_RUNNER_H
