//===- Workgroup.h - Parts of a tile program --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A kernel is composed of these: the grid gives each workgroup a tile, one of
// the sums computes it, and the write-back runs the epilogue on it.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CONTRACTIONTOTILES_WORKGROUP_H
#define CK_LIB_CONVERSION_CONTRACTIONTOTILES_WORKGROUP_H

#include "CK/Dialect/Tile/Utils/KernelIndices.h"
#include "CK/Dialect/Tile/Utils/Tiling.h"

namespace mlir::ck::tile {

using BodyBuilder = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// One step of a sum: the coordinate of each step axis, and then where the tile
/// starts along k.
using Step = SmallVector<Int>;

/// What a workgroup knows of its place, and the tile ops that depend on it.
class Workgroup {
public:
  Workgroup(ImplicitLocOpBuilder &b, const Contraction &contraction,
            plan::KernelOp kernel);

  /// Reads the tile of `access` that `layout` covers. Sides of kind k are
  /// masked unless `staysWithinK`.
  Value load(const Access &access, const Layout &layout, const Step &step = {},
             Int enabled = 1, bool staysWithinK = false);
  /// Reads an operand that may be the same along a side into fewer registers.
  Value loadBroadcast(const Access &access, Layout layout);
  Value fill(Value tile, Value scalar, const Access &access, const Step &step,
             bool staysWithinK = false);
  void store(Value tile);

  Value map(ValueRange tiles, const Layout &layout, BodyBuilder buildBody);
  Value splat(const Layout &layout, TypedAttr value);

  /// Emits `for (i = 0; i < count; ++i)`, which updates `carried` and `step`.
  void loop(Int count, SmallVectorImpl<Value> &carried, Step &step,
            function_ref<void(Int)> buildBody);

  ImplicitLocOpBuilder &b;
  const Contraction &contraction;
  KernelIndices indices;
  /// The coordinate of each batch and split axis, by position; others are 0.
  SmallVector<Int> point;
  /// Where the tile starts along m and n.
  std::array<Int, 2> origin;

private:
  template <typename OpTy, typename... Args>
  OpTy createAccess(const Access &access, const Step &step, bool staysWithinK,
                    Args... args);
};

/// The steps of the sum that fall to a workgroup, numbered from 0 for the whole
/// sum.
class Steps {
public:
  explicit Steps(Workgroup &workgroup);

  Step getStep(Int number);
  /// Counts like an odometer, and after the last step starts over.
  Step getNext(Step step);

  Int total, begin, count;

private:
  Workgroup &workgroup;
  int tileK;
  /// Of the step axes, and then the number of tiles along k.
  SmallVector<AffineExpr> extents;
};

/// `layout` with no registers for the sides that `access` is the same along.
Layout getBroadcastLayout(const Contraction &contraction, const Access &access,
                          Layout layout);

/// Emits the launch of `contraction`, in which `parts` workgroups share each
/// tile and `buildBody` gets the number of its part.
LogicalResult buildGrid(ImplicitLocOpBuilder &b, const Contraction &contraction,
                        const Target &target, int threads, int accumulators,
                        int parts,
                        function_ref<void(Workgroup &, Int)> buildBody);

/// The sum as a pipeline of tile products through shared memory.
Value buildProduct(Workgroup &workgroup, const ProductTiling &tiling,
                   const Target &target);

/// The sum with each lane reading its own operands.
Value buildDirectSum(Workgroup &workgroup, const Layout &layout);

/// Runs `epilogue` on `sum`, which may be null, and stores the result.
void buildWriteBack(Workgroup &workgroup, Value sum, const Layout &layout,
                    int fastSide, Block &epilogue);

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_CONTRACTIONTOTILES_WORKGROUP_H
