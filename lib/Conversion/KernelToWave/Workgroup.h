//===- Workgroup.h - Parts of a tile program --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_KERNELTOWAVE_WORKGROUP_H
#define CK_LIB_CONVERSION_KERNELTOWAVE_WORKGROUP_H

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/KernelIndices.h"
#include "CK/Dialect/Wave/IR/TileBuilder.h"

namespace mlir::ck::wave {

/// One step of a sum: the coordinate of each step axis, and then where the tile
/// starts along k.
using Step = SmallVector<Int>;

/// What a workgroup knows of its place, and the tile ops that depend on it.
class Workgroup : public TileBuilder {
public:
  Workgroup(ImplicitLocOpBuilder &b, const kernel::KernelSpec &spec,
            const Target &target, plan::KernelOp kernel);

  /// At the same place as `other`, in a kernel with the same axes.
  Workgroup(const Workgroup &other, const kernel::KernelSpec &spec);

  /// Where the workgroup's tile lies in `view` at `step`. A side of kind k is
  /// masked unless `staysWithinK`.
  TileAddress locate(const kernel::View &view,
                     std::array<kernel::AxisKind, 2> sides,
                     const Step &step = {}, bool staysWithinK = false) const;
  TileAddress locate(const kernel::Access &access, const Step &step = {},
                     bool staysWithinK = false) const;
  /// The same for a store of one value for each row, which only the first
  /// position along `columns` makes.
  TileAddress locateRows(const kernel::Access &output, kernel::AxisKind columns,
                         const Step &step = {}) const;

  using TileBuilder::fill;
  using TileBuilder::load;
  using TileBuilder::store;
  /// Reads the tile of `access` that `layout` covers.
  Value load(const kernel::Access &access, const Layout &layout,
             const Step &step = {}, Int enabled = 1, bool staysWithinK = false);
  /// Reads an operand that repeats its elements into fewer registers.
  Value loadCompact(const kernel::Access &access, const Layout &layout,
                    const Step &step = {}, Int enabled = 1,
                    bool staysWithinK = false);
  Value fill(Value tile, Value scalar, const kernel::Access &access,
             const Step &step);
  void store(Value tile, const kernel::Access &output, const Step &step = {},
             std::optional<FoldKind> atomic = {});
  /// Makes the accumulators outside of a padded group empty.
  Value clearOutsideGroup(Value acc);

  /// The tile of `wanted`, a value of `body`, from `tiles` of its `sources`.
  Value mapSlice(Block &body, Value wanted, ValueRange sources,
                 ValueRange tiles, const Layout &layout);
  /// What an operand's prologue makes of the tiles of its operands, the
  /// operand's being first.
  Value applyPrologue(int operand, ValueRange tiles, const Layout &layout,
                      const Step &step);

  /// `point` with the coordinates of `step`.
  SmallVector<Int> getPoint(const Step &step) const;

  const kernel::KernelSpec &spec;
  const Target &target;
  plan::KernelOp kernel;
  KernelIndices indices;
  /// The coordinate of each batch and split axis, by position; others are 0.
  SmallVector<Int> point;
  /// Where the tile starts along m and n.
  std::array<Int, 2> origin;
  /// Its number within its cluster, which counts along m first.
  Int rank;
  /// The steps of the tile's sum that fall to it, where the grid says so.
  std::optional<Range> steps;
  /// Where its group ends along m, n and k, and whether the tile has no sum.
  std::array<std::optional<Int>, 3> ends;
  Int isEmpty;

private:
  /// Whether accesses stop at the ends of m and n although memory goes on.
  bool keepsToGroup;
};

/// The steps of the sum that fall to a workgroup, numbered from 0 for the whole
/// sum.
class Steps {
public:
  explicit Steps(Workgroup &workgroup);

  Step getStep(Int number);
  /// Counts like an odometer, and after the last step starts over.
  void advance(Step &step);
  /// The steps of all parts of the sum.
  Steps getAll() const;

  Int total, begin, count;

private:
  Workgroup &workgroup;
  int tileK;
  /// Of the step axes, and then the number of tiles along k.
  SmallVector<AffineExpr> extents;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_KERNELTOWAVE_WORKGROUP_H
