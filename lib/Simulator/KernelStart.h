//===- KernelStart.h - What a kernel finds when it starts -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_KERNELSTART_H
#define CK_SIMULATOR_KERNELSTART_H

#include "Launch.h"
#include "Wave.h"

namespace ck::sim {

/// The base of the buffer descriptor through which older chips reach scratch.
constexpr uint64_t kScratchBufferBase = uint64_t(0x7f) << 40;

/// Places the arguments and the dispatch packet in device memory for as long as
/// it lives, and notes their addresses in the launch.
class LaunchMemory {
public:
  /// `arguments` begins the segment. The hidden ones are filled in here.
  LaunchMemory(Launch &launch, ArrayRef<uint8_t> arguments);
  LaunchMemory(const LaunchMemory &) = delete;
  ~LaunchMemory();

  bool isValid() const { return launch.arguments && launch.packet; }

private:
  uint64_t place(ArrayRef<uint8_t> bytes);

  Launch &launch;
};

/// Gives `wave` the registers that the kernel's descriptor asks for. All others
/// hold poison.
void startWave(Wave &wave, const Launch &launch, Dim3 workgroup);

} // namespace ck::sim

#endif // CK_SIMULATOR_KERNELSTART_H
