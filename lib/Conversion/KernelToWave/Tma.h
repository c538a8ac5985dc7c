//===- Tma.h - Loading and storing by tensor map ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_TMA_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_TMA_H

#include "Workgroup.h"

namespace mlir::ck::wave {

/// Starts the TMA loads of operand `number` of the workgroup's matmul. With
/// `sharers`, the mask of the cluster's workgroups that have the same tile, it
/// copies its part for them all. Lines from `end` on are loaded as zeros.
void copyByTma(Workgroup &workgroup, int number, const Step &step, Value shared,
               Value sharers = {}, std::optional<Int> end = {});

/// Stores a tile by way of shared memory. Each wave has a part of its own
/// there, and waits for no other.
class TmaResults {
public:
  /// `shared` is allocated here if it is null. Lines from `end` on are left
  /// out.
  TmaResults(Workgroup &workgroup, const SharedLayout &buffers,
             Value shared = {}, std::optional<Int> end = {});

  /// Takes the slices of a tile in turn, each of whole buffers. If it `adds`,
  /// they are added to memory atomically.
  void store(Value slice, const kernel::Access &output, bool adds = false);

  const SharedLayout buffers;
  /// The period of the swizzle.
  static constexpr int kAlignment = 1024;

private:
  Workgroup &workgroup;
  Value shared;
  std::optional<Int> end;
  int stored = 0;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_TMA_H
