//===- Work.h - What streams and graphs run ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_HIP_WORK_H
#define CK_SIMULATOR_HIP_WORK_H

#include "HIP/Device.h"

namespace ck::sim {

/// Does `work` now, or adds it to the graph that `stream` is capturing.
int submit(Stream *stream, Work work);

/// HIP's `dim3`, as it is passed by value.
struct HipDim3 {
  unsigned x, y, z;

  operator Dim3() const { return {x, y, z}; }
};

/// HIP's `hipKernelNodeParams`, which can describe any launch.
struct KernelCall {
  HipDim3 block;
  void **extra;
  /// A module's function, or the host's stand-in for a registered kernel.
  const void *function;
  HipDim3 grid;
  void **params;
  unsigned dynamicLdsBytes;
};

/// Checks a launch, and takes a copy of its arguments. Without a `cluster`, it
/// has the one that the kernel was compiled for.
Status makeLaunch(Device &device, const KernelCall &call, Work &work,
                  std::optional<Dim3> cluster = {});

/// Rows of bytes, `pitch` apart.
struct Rows {
  const void *start;
  size_t pitch = 0;
};

Work makeCopy(Rows to, Rows from, size_t width, size_t height = 1);
/// Fills rows of `width` elements with the low `elementSize` bytes of `value`.
Work makeFill(Rows to, uint32_t value, unsigned elementSize, size_t width,
              size_t height = 1);
Work makeEventRecord(Event *event);
Work makeHostCall(void (*function)(void *), void *data);

} // namespace ck::sim

#endif // CK_SIMULATOR_HIP_WORK_H
