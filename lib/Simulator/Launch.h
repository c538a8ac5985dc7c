//===- Launch.h - Running a grid --------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_LAUNCH_H
#define CK_SIMULATOR_LAUNCH_H

#include "CodeObject.h"
#include "Counters.h"
#include "Finding.h"
#include "Options.h"

#include <atomic>
#include <cfenv>

namespace ck::sim {

/// Everything that the workgroups of a launch have in common.
struct Launch {
  const Kernel &kernel;
  AddressSpace &memory;
  Options options;
  /// In workgroups, and in work-items.
  Dim3 grid;
  Dim3 block;
  unsigned dynamicLdsBytes;
  /// In workgroups, if they form clusters.
  std::optional<Dim3> cluster = {};
  /// The device addresses of the arguments and of the dispatch packet.
  uint64_t arguments = 0;
  uint64_t packet = 0;

  const Chip &getChip() const { return kernel.codeObject->getChip(); }
  unsigned getWorkItems() const { return block[0] * block[1] * block[2]; }
  unsigned getClusterSize() const {
    return cluster ? (*cluster)[0] * (*cluster)[1] * (*cluster)[2] : 1;
  }
  uint64_t getLdsBytes() const {
    return uint64_t(kernel.descriptor.group_segment_fixed_size) +
           dynamicLdsBytes;
  }
  /// The private memory of one lane.
  uint64_t getScratchBytes() const;
};

/// Sets the host's rounding and denormals to their defaults while it lives,
/// since the host program may have changed them.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

struct LaunchResult {
  /// Those of the first workgroup that has any, which ends the launch.
  std::vector<Finding> findings;
  Counters counters;
};

/// Runs the grid on several threads. The outcome is that of running its
/// workgroups one after another, unless they race. Once another thread sets
/// `interrupted`, it returns soon, with the grid unfinished.
LaunchResult runGrid(const Launch &launch,
                     const std::atomic<bool> &interrupted);

} // namespace ck::sim

#endif // CK_SIMULATOR_LAUNCH_H
