//===- Ring.h - Buffers behind signals --------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CONTRACTIONTOTILES_RING_H
#define CK_LIB_CONVERSION_CONTRACTIONTOTILES_RING_H

#include "Workgroup.h"

namespace mlir::ck::tile {

/// The signals by which loaders say that a buffer is full, and the other waves
/// that it is empty, with either side's place among the buffers.
class Ring {
public:
  /// Sets up signals at `offset` of shared memory, for the threads and buffers
  /// of `tiling`.
  Ring(Workgroup &workgroup, const ProductTiling &tiling, int offset);

  void awaitFull();
  void giveBack(Int number, Int enabled = 1);
  void advance();

  /// Emits `buildLoads` for the loaders that have work.
  void buildLoaders(function_ref<void()> buildLoads);
  /// Waits for the next buffer, starts the engine's copies to it and then those
  /// of lanes, and advances.
  void fill(function_ref<void()> copyByEngine,
            function_ref<void()> copyByLanes = {}, Int enabled = 1);

  /// Those that say full, and then those that say empty.
  Value signals;
  /// The next buffer, and the parity of the round that it is in.
  Int buffer, parity;

private:
  Value get(Int value) { return value.get(b, b.getI32Type()); }

  Workgroup &workgroup;
  ImplicitLocOpBuilder &b;
  const ProductTiling &tiling;
  /// The loaders that take part.
  int loaders;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_CONTRACTIONTOTILES_RING_H
