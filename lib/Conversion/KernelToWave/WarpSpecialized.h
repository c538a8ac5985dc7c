//===- WarpSpecialized.h - Buffers behind mbarriers -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_WARPSPECIALIZED_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_WARPSPECIALIZED_H

#include "Workgroup.h"

namespace mlir::ck::wave {

/// The mbarriers by which producers say that a buffer is full, and the other
/// waves that it is empty, with either side's place among the buffers.
class MbarrierPipeline {
public:
  /// Allocates and initializes the mbarriers for the threads and buffers of
  /// `tiling`.
  MbarrierPipeline(Workgroup &workgroup, const kernel::MatmulTiling &tiling);

  void awaitFull();
  void release(Int number, Int enabled = 1);
  void advance();

  /// Emits `buildLoads` for the producers that have work.
  void buildProducers(function_ref<void()> buildLoads);
  /// Waits for the next buffer, starts TMA's copies to it and then those
  /// of lanes, and advances.
  void fill(function_ref<void()> copyByTma,
            function_ref<void()> copyByLanes = {}, Int enabled = 1);

  /// Those that say full, and then those that say empty.
  Value mbarriers;
  /// The next buffer, and the parity of the phase that it is in.
  Int buffer, parity;

private:
  Value get(Int value) { return value.get(b, b.getI32Type()); }

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const kernel::MatmulTiling &tiling;
  /// The producers that take part.
  int producers;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_WARPSPECIALIZED_H
