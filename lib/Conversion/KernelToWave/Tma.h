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
/// copies its part for them all.
void copyByTma(Workgroup &workgroup, int number, const Step &step, Value shared,
               Value sharers = {});

/// Stores a matmul's results by way of shared memory. Each wave has rows of its
/// own there, and waits for no other.
class TmaResults {
public:
  TmaResults(Workgroup &workgroup, const SharedLayout &buffers);

  /// Takes the slices of a tile in turn, each of whole panels.
  void store(Value slice);

  const SharedLayout buffers;

private:
  Workgroup &workgroup;
  Value shared;
  int storedPanels = 0;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_TMA_H
