//===- Grid.h - Which tiles a workgroup takes -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_GRID_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_GRID_H

#include "Workgroup.h"

namespace mlir::ck::wave {

/// What a launch needs to know of a kernel.
struct KernelShape {
  int threads;
  /// The workgroups that share each tile, and those that fit a CU together.
  int parts = 1, workgroupsPerCU = 1;
  /// As in `ck_plan.kernel`.
  int accumulators = 0, registers = 0;
};

/// A workgroup's share of the tiles.
class Grid {
public:
  /// Emits the launch of `spec`, with a body from `buildBody`.
  static LogicalResult build(ImplicitLocOpBuilder &host,
                             const kernel::KernelSpec &spec,
                             const Target &target, const KernelShape &shape,
                             function_ref<void(Grid &)> buildBody);

  /// Places the workgroup at each of its tiles, and emits `buildTile` there.
  void forEachTile(function_ref<void()> buildTile);

  Workgroup &workgroup;
  /// Which of the workgroups that share a tile this is.
  Int part;

private:
  Grid(Workgroup &workgroup, GridKind kind)
      : workgroup(workgroup), kind(kind) {}
  void placeTile(Int number);
  void placeRedundantPart();
  void forEachShare(function_ref<void()> buildTile);

  GridKind kind;
  /// The workgroup's number and their count, along the tiles.
  Int id, size;
  /// For Stream-K, the steps of a tile and of a workgroup.
  Int steps, share;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_GRID_H
