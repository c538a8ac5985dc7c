//===- Slice.h - The instructions that timing depends on --------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Time depends on control flow and on addresses. The values of products reach
// neither, so most of a kernel need not be run.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_SLICE_H
#define CK_LIB_SIMULATOR_TIMING_SLICE_H

#include "CodeObject.h"

namespace ck::sim {

/// What a run must get right. Each level includes those before it.
enum class Detail { ControlFlow, GlobalAddresses, AllAddresses };

struct Slice {
  struct Step {
    /// The first instruction from here on that must be run or located.
    unsigned next = 0;
    bool isRun = false;
    bool isLocated = false;
  };

  Slice(const Kernel &kernel, Detail detail);

  /// Indexed as the program's instructions are.
  std::vector<Step> steps;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_SLICE_H
