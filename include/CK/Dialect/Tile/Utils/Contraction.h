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

namespace mlir::ck::tile {

/// Where a schedule's tile has its extent along m, n or k.
inline int getTileIndex(AxisKind kind) { return int(kind) - int(AxisKind::M); }

/// A buffer with its view, or a scalar without one.
struct Access {
  Value source;
  View view;

  bool isBuffer() const { return isa<plan::BufferType>(source.getType()); }
  Type getElementType() const;
  int getElementBytes() const;
};

/// The operands and attributes of a `ck_tile.contraction`, in a form that can
/// be copied and changed freely before it becomes an op again.
struct Contraction {
  explicit Contraction(MLIRContext *context) : context(context) {}
  explicit Contraction(ContractionOp op);

  /// Makes an op whose body `buildBody` fills, given its arguments.
  ContractionOp create(
      ImplicitLocOpBuilder &b,
      function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> buildBody) const;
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
  /// Whether the schedule's tiles are known to end where m, n or k does.
  bool isWholeTiles(AxisKind kind) const {
    return getExtent(kind).isMultipleOf(schedule.tile[getTileIndex(kind)]);
  }
  /// How many tiles there are along m, n or k.
  AffineExpr countTiles(AxisKind kind) const {
    return getExtent(kind).ceilDiv(schedule.tile[getTileIndex(kind)]);
  }
  /// The tiles of the result, and the most steps of one.
  AffineExpr countTiles() const {
    return multiply(getExtent(AxisKind::Batch),
                    multiply(countTiles(AxisKind::M), countTiles(AxisKind::N)));
  }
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
    return getSide(access, kind).getAccessWidth(getWidest(access), inBounds);
  }
  /// The kinds of axis along the rows and the columns of an operand's tiles.
  std::array<AxisKind, 2> getSides(const Access &access) const;
  /// 1 if the tiles of `access` run through memory along their columns, else 0.
  int getFastSide(const Access &access) const;

  SmallVector<Access *> getAccesses();
  SmallVector<const Access *> getAccesses() const;

  /// Rewrites every extent, index, bound and stride.
  void transform(function_ref<AffineExpr(AffineExpr)> rewrite);
  /// Keeps the axes at `positions`, in that order, and the others at 0.
  void keepAxes(ArrayRef<unsigned> positions);

  MLIRContext *context;
  Value condition;
  SmallVector<Axis, 12> axes;
  SmallVector<Value> symbols;
  SmallVector<Access, 2> factors, zeroPoints, inputs;
  Access output;
  Type sumType;
  SmallVector<Type, 2> computeTypes;
  Schedule schedule;
  std::optional<int> alignment;
  bool isStandby = false, isFar = false, isAtomic = false;
};

/// Emits `expr`, given the values of its dimensions and symbols. `getLeaf` may
/// also take over any larger part.
Int evaluate(AffineExpr expr,
             function_ref<std::optional<Int>(AffineExpr)> getLeaf);

/// Copies the scalar code of `body` to `b`, and returns what it yields.
Value inlineBody(OpBuilder &b, Block &body, ValueRange arguments);

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_CONTRACTION_H
