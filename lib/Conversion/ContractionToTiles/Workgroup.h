//===- Workgroup.h - Parts of a tile program --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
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
            const Target &target, plan::KernelOp kernel);

  /// At the same place as `other`, in a contraction with the same axes.
  Workgroup(const Workgroup &other, const Contraction &contraction);

  /// Reads the tile of `access` that `layout` covers. Sides of kind k are
  /// masked unless `staysWithinK`.
  Value load(const Access &access, const Layout &layout, const Step &step = {},
             Int enabled = 1, bool staysWithinK = false);
  /// Starts to copy it to a buffer of `shared` instead.
  void copy(const Access &access, const Layout &layout, const Step &step,
            Int enabled, bool staysWithinK, Value shared, Value buffer);
  /// Reads an operand that repeats its elements into fewer registers.
  Value loadCompact(const Access &access, const Layout &layout,
                    const Step &step = {}, Int enabled = 1,
                    bool staysWithinK = false);
  Value fill(Value tile, Value scalar, const Access &access, const Step &step,
             bool staysWithinK = false);
  void store(Value tile, const Access &output, const Step &step = {},
             std::optional<FoldKind> atomic = {});
  /// Makes the sums outside of a padded group empty.
  Value clearOutsideGroup(Value sum);

  Value map(ValueRange tiles, const Layout &layout, BodyBuilder buildBody);
  /// The tile of `wanted`, a value of `body`, from `tiles` of its `sources`.
  Value mapSlice(Block &body, Value wanted, ValueRange sources,
                 ValueRange tiles, const Layout &layout);
  /// What a factor's prologue makes of the tiles of its operands, the factor's
  /// being first.
  Value applyPrologue(int factor, ValueRange tiles, const Layout &layout,
                      const Step &step, bool staysWithinK);
  Value splat(const Layout &layout, TypedAttr value);

  struct Range {
    Int begin, end, stride = 1;
  };
  /// Emits a loop whose body may update `tiles` and `counters`.
  Operation *loop(Range range, ArrayRef<Value *> tiles,
                  ArrayRef<Int *> counters, function_ref<void(Int)> buildBody);
  /// Emits code that runs if `condition` holds, and that may update `tiles`.
  void branch(Int condition, MutableArrayRef<Value> tiles,
              function_ref<void()> buildBody);
  /// Emits different code for the first `threads` and for the rest.
  void divideWaves(int threads, function_ref<void()> buildFirst,
                   function_ref<void()> buildRest);

  Int getThread();
  /// `point` with the coordinates of `step`.
  SmallVector<Int> getPoint(const Step &step) const;

  ImplicitLocOpBuilder &b;
  const Contraction &contraction;
  const Target &target;
  plan::KernelOp kernel;
  KernelIndices indices;
  /// The coordinate of each batch and split axis, by position; others are 0.
  SmallVector<Int> point;
  /// Where the tile starts along m and n.
  std::array<Int, 2> origin;
  /// The steps of the tile's sum that fall to it, where the grid says so.
  std::optional<Range> steps;
  /// Where its group ends along m, n and k, and whether the tile has no sum.
  std::array<std::optional<Int>, 3> ends;
  Int isEmpty;

private:
  template <typename OpTy, typename... Args>
  OpTy createAccess(const Access &access, const Layout &layout,
                    const Step &step, bool staysWithinK, Args... args);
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

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_CONTRACTIONTOTILES_WORKGROUP_H
