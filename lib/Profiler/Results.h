//===- Results.h - Print results as ckProfiler does -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_PROFILER_RESULTS_H
#define CK_LIB_PROFILER_RESULTS_H

#include "Problem.h"

namespace mlir::ck::profiler {

struct Instance {
  std::string name;
  int64_t split = 1;
  double seconds = INFINITY;
  bool isModelled = false;
};

// CK's scripts take the words of these lines by position.
void printInstance(const Problem &problem, const Instance &instance);
void printSummary(const Problem &problem, const Instance &best);

} // namespace mlir::ck::profiler

#endif // CK_LIB_PROFILER_RESULTS_H
