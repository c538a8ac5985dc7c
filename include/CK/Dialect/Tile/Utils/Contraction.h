//===- Contraction.h - A contraction as a value -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_UTILS_CONTRACTION_H
#define CK_DIALECT_TILE_UTILS_CONTRACTION_H

#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Dialect/Tile/Utils/Expressions.h"
#include "CK/Dialect/Tile/Utils/Schedule.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck::tile {

/// Where a schedule's tile has its extent along m, n or k.
inline int getTileIndex(AxisKind kind) { return int(kind) - int(AxisKind::M); }

/// A buffer with its view, or a scalar without one.
struct Access {
  Value source;
  View view;
  /// Unless 0, a width that the addresses allow although the view hides it. Ops
  /// do not keep it.
  int knownWidth = 0;

  bool isBuffer() const { return isa<plan::BufferType>(source.getType()); }
  bool isCounting() const {
    return source.getDefiningOp<CountingOp>() != nullptr;
  }
  Type getElementType() const;
  int getElementBytes() const;
};

/// Scalar code between a factor and its product. `body`, which belongs to some
/// op or is null, takes the factor's element and those of `inputs`.
struct Prologue {
  Block *body = nullptr;
  SmallVector<Access, 0> inputs;
};

using Elements = SmallVector<Value>;
/// Emits scalar code, given its arguments.
using ElementBuilder =
    function_ref<Elements(ImplicitLocOpBuilder &, ValueRange)>;

/// The operands and attributes of a `ck_tile.contraction`, in a form that can
/// be copied and changed freely before it becomes an op again.
struct Contraction {
  explicit Contraction(MLIRContext *context) : context(context) {}
  explicit Contraction(ContractionOp op);

  /// Makes an op whose body `buildBody` fills, given its arguments.
  ContractionOp create(ImplicitLocOpBuilder &b, ElementBuilder buildBody) const;
  /// Makes an op with a copy of `original`'s body.
  ContractionOp create(ImplicitLocOpBuilder &b, ContractionOp original) const;

  AffineExpr addAxis(AxisKind kind, AffineExpr extent);
  /// The expression for an index: a constant, or a symbol.
  AffineExpr getExpression(ImplicitLocOpBuilder &b, Int value);
  /// The value of an expression that depends on no axis.
  Int evaluate(ImplicitLocOpBuilder &b, AffineExpr expr) const;

  /// The positions of the axes of `kind`.
  SmallVector<unsigned> getAxes(AxisKind kind) const;
  /// The product of their extents.
  AffineExpr getExtent(AxisKind kind) const;
  bool isDirect() const { return getAxes(AxisKind::K).empty(); }
  /// Whether it is a variant for far or unaligned addresses, which are slow.
  bool takesAnyAddress() const { return isFar || alignment == 1; }
  bool hasPrologue() const { return prologues[0].body || prologues[1].body; }
  bool isAttention() const { return factors.size() == 3; }
  /// Whether it is one that leaves parts of its keys unmerged, in three
  /// outputs.
  bool leavesKeyParts() const {
    return isAttention() && !getAxes(AxisKind::Split).empty() &&
           !hasUnmergedParts();
  }
  /// Whether its tiles run along the axes that its folds do.
  bool isReduction() const { return factors.empty() && !isDirect(); }
  /// Whether `access` varies along a k or a step axis.
  bool variesWithinSum(const Access &access) const;
  /// The access that a reduction's tiles follow: the first that spans the most.
  const Access &getLeader() const;
  /// Attention's two products, with the same positions of axes. The keys are
  /// the n of the first and the k of the second.
  std::array<Contraction, 2> getChainedProducts() const;

  bool isRagged(AxisKind kind) const {
    return sizes[getTileIndex(kind)].source != nullptr;
  }
  bool hasGroups() const {
    return llvm::any_of(sizes,
                        [](const Access &a) { return a.source != nullptr; });
  }
  /// The batch axis whose rows are stacked, unless there is only one stack.
  std::optional<unsigned> getStackAxis() const;
  /// Whether tiles along a side may start or end within a wide access.
  bool isCutAnywhere(AxisKind kind) const {
    return isRagged(kind) && (kind == AxisKind::K || isStacked);
  }

  /// Whether the schedule's tiles are known to end where m, n or k does.
  bool isWholeTiles(AxisKind kind) const {
    // A resident tile is there even if k is 0.
    if (isResident && kind == AxisKind::K &&
        getConstant(getExtent(kind)).value_or(0) == 0)
      return false;
    return !isCutAnywhere(kind) &&
           getExtent(kind).isMultipleOf(schedule.tile[getTileIndex(kind)]);
  }
  /// How many tiles there are along m, n or k.
  AffineExpr countTiles(AxisKind kind) const;
  /// The tiles of the result, and the most steps of one.
  AffineExpr countTiles() const;
  AffineExpr countSteps() const {
    return multiply(getExtent(AxisKind::Step), countTiles(AxisKind::K));
  }
  /// Whether the parts of a split sum would overwrite each other.
  bool hasUnmergedParts() const;
  Side getSide(const Access &access, AxisKind kind) const {
    return {axes, access.view, kind};
  }
  /// The most elements that one access can take for all that addresses care.
  int getWidest(const Access &access) const;
  /// The most that it can take along a side. See `Side::getAccessWidth`.
  int getAccessWidth(const Access &access, AxisKind kind,
                     bool inBounds = false) const {
    return isCutAnywhere(kind) && !inBounds
               ? 1
               : getSide(access, kind)
                     .getAccessWidth(getWidest(access), inBounds);
  }
  /// The kinds of axis along the rows and the columns of an operand's tiles.
  std::array<AxisKind, 2> getSides(const Access &access) const;
  /// 1 if the tiles of `access` run through memory along their columns, else 0.
  int getFastSide(const Access &access) const;

  Access &getOutput() { return outputs.front(); }
  const Access &getOutput() const { return outputs.front(); }
  SmallVector<Access *> getAccesses();
  SmallVector<const Access *> getAccesses() const;

  /// Rewrites every extent, index, bound and stride.
  void transform(function_ref<AffineExpr(AffineExpr)> rewrite);
  /// Keeps the axes at `positions`, in that order, and the others at 0.
  void keepAxes(ArrayRef<unsigned> positions);
  /// Keeps all but the step and the k axes.
  void dropSummedAxes();

  MLIRContext *context;
  Value condition;
  SmallVector<Axis, 12> axes;
  SmallVector<Value> symbols;
  SmallVector<Access, 2> factors, zeroPoints, inputs, outputs;
  std::array<Prologue, 2> prologues;
  /// Along m, n and k. The source is null where a side is not ragged.
  std::array<Access, 3> sizes;
  Type sumType;
  SmallVector<Type, 2> computeTypes;
  Schedule schedule;
  std::optional<int> alignment;
  int maxima = 0;
  bool isStandby = false, isFar = false, isAtomic = false;
  bool isResident = false, isPeeled = false, isRedundant = false;
  bool isCausal = false, isStacked = false;
  /// Of the op that this was read from.
  bool hasFolds = false;
  /// Where the first factor is. That of a chained product takes no steps
  /// through shared memory.
  enum class Place : uint8_t { Streamed, Registers, Shared };
  Place firstFactor = Place::Streamed;
  bool holdsFirstFactor() const { return firstFactor == Place::Registers; }
};

/// Emits `expr`, given the values of its dimensions and symbols. `getLeaf` may
/// also take over any larger part.
Int evaluate(AffineExpr expr,
             function_ref<std::optional<Int>(AffineExpr)> getLeaf);

/// Copies the scalar code of `body` to `b`, and returns what it yields.
Elements inlineBody(OpBuilder &b, Block &body, ValueRange arguments);

/// The arguments and the results of folds that `wanted`, in `body`, comes from.
SmallVector<Value> findSources(Block &body, ValueRange wanted);

/// Copies the code that leads from those, which `mapping` has, to `wanted`.
Elements inlineSlice(OpBuilder &b, Block &body, ValueRange wanted,
                     IRMapping mapping);

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_CONTRACTION_H
