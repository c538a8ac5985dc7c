//===- KernelSpec.h - A kernel op as a value --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNELSPEC_H
#define CK_DIALECT_KERNEL_IR_KERNELSPEC_H

#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "CK/Dialect/Kernel/IR/Inlining.h"
#include "CK/Dialect/Kernel/IR/Schedule.h"

namespace mlir::ck::kernel {

/// Where a schedule's tile has its extent along m, n or k.
inline int getTileIndex(AxisKind kind) { return int(kind) - int(AxisKind::M); }

/// A buffer with its view, or a scalar without one.
struct Access {
  Value source;
  View view;
  /// Unless 0, a width that the addresses allow although the view hides it. Ops
  /// do not keep it.
  int knownWidth = 0;
  /// Whether the view counts pairs of 4-bit elements. Ops do not keep it.
  bool isPaired = false;

  bool isBuffer() const { return isa<plan::BufferType>(source.getType()); }
  bool isIota() const {
    return source.getDefiningOp<IotaBufferOp>() != nullptr;
  }
  Type getElementType() const;
  int getElementBytes() const;
  /// What an element takes of memory, where two may share a byte.
  double getStoredBytes() const;
};

/// An operand's prologue. `body`, which belongs to some op or is null, takes
/// the element that it transforms and then those of `inputs`.
struct ScalarRegion {
  Block *body = nullptr;
  SmallVector<Access, 0> inputs;
};

/// The ops that implement `KernelOpInterface`.
enum class OpKind : uint8_t { Map, Reduce, Matmul, SumPartials };

/// The operands and attributes of a kernel op, in a form that can be copied and
/// changed freely before it becomes an op again.
struct KernelSpec {
  explicit KernelSpec(MLIRContext *context) : context(context) {}
  explicit KernelSpec(KernelOpInterface op);

  /// Makes an op whose body `buildBody` fills, given its arguments.
  KernelOpInterface create(ImplicitLocOpBuilder &b,
                           ElementBuilder buildBody) const;
  /// Makes an op with a copy of `original`'s body.
  KernelOpInterface create(ImplicitLocOpBuilder &b,
                           KernelOpInterface original) const;

  AffineExpr addAxis(AxisKind kind, AffineExpr extent);
  /// The expression for an index: a constant, or a symbol.
  AffineExpr getExpression(ImplicitLocOpBuilder &b, Int value);
  /// The value of an expression that depends on no axis.
  Int evaluate(ImplicitLocOpBuilder &b, AffineExpr expr) const;

  /// The positions of the axes of `kind`.
  SmallVector<unsigned> getAxes(AxisKind kind) const;
  /// The product of the extents of the axes of `kind`.
  AffineExpr getExtent(AxisKind kind) const;
  bool isSimt() const { return getAxes(AxisKind::K).empty(); }
  bool isStencil() const { return !getAxes(AxisKind::Unrolled).empty(); }
  /// Whether this is a slow variant, for 64-bit offsets or unaligned addresses.
  bool takesAnyAddress() const { return has64BitOffsets || alignment == 1; }
  bool hasPrologue() const { return prologues[0].body || prologues[1].body; }
  /// Whether the body takes an accumulator before the elements of `inputs`.
  bool hasAccumulator() const {
    return opKind != OpKind::Map && opKind != OpKind::Reduce;
  }
  /// Whether it is a reduction whose rows are spread over lanes, along k.
  bool isRowReduction() const { return opKind == OpKind::Reduce && !isSimt(); }
  /// Whether `access` varies along a k or a step axis.
  bool variesWithinSum(const Access &access) const;
  /// The access that a reduction's tiles follow: the first that spans the most.
  const Access &getDominantAccess() const;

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
    // A resident reduction takes its one tile even if k is 0.
    if (isResident && kind == AxisKind::K &&
        getConstant(getExtent(kind)).value_or(0) == 0)
      return false;
    return !isCutAnywhere(kind) &&
           getExtent(kind).isMultipleOf(schedule.tile[getTileIndex(kind)]);
  }
  /// How many tiles there are along m, n or k.
  AffineExpr countTiles(AxisKind kind) const;
  /// How many tiles the result has, and the most k steps that one takes.
  AffineExpr countTiles() const;
  AffineExpr countSteps() const {
    return multiply(getExtent(AxisKind::Step), countTiles(AxisKind::K));
  }
  /// Whether the workgroups along a split axis would overwrite each other's
  /// results.
  bool hasUnmergedParts() const;
  Side getSide(const Access &access, AxisKind kind) const {
    return {axes, access.view, kind};
  }
  /// The most elements that the alignment of `access` lets one load or store
  /// take.
  int getWidest(const Access &access) const;
  /// The most elements that one access can take along a side. See
  /// `Side::getAccessWidth`.
  int getAccessWidth(const Access &access, AxisKind kind,
                     bool inBounds = false) const {
    return isCutAnywhere(kind) && !inBounds
               ? 1
               : getSide(access, kind)
                     .getAccessWidth(getWidest(access), inBounds);
  }
  /// The same for a lane's runs outside a main loop. Along a long side, only
  /// the run that crosses the end needs narrower accesses.
  int getRunWidth(const Access &access, AxisKind kind) const;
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
  /// Takes the fastest `count` values of `axis` off as a new axis of `kind`,
  /// whose position this returns. What remains is rounded up.
  unsigned splitAxis(unsigned axis, int64_t count, AxisKind kind);
  /// Keeps the axes at `positions`, in that order, and the others at 0.
  void keepAxes(ArrayRef<unsigned> positions);

  MLIRContext *context;

  // What every kind of kernel computes on.
  OpKind opKind = OpKind::Map;
  Value condition;
  SmallVector<Axis, 12> axes;
  SmallVector<Value> symbols;
  SmallVector<Access, 2> inputs, outputs, maxima;

  // What the kinds with an accumulator add up.
  SmallVector<Access, 2> operands;
  Type accType;
  SmallVector<Type, 2> computeTypes;
  bool isAtomic = false;

  // Of a matmul.
  SmallVector<Access, 2> zeroPoints;
  std::array<ScalarRegion, 2> prologues;
  /// The groups' sizes along m, n and k. The source is null where all groups
  /// have the whole extent.
  std::array<Access, 3> sizes;
  bool isStacked = false;

  // The schedule, and a reduction's `RowScheduleAttr`.
  Schedule schedule;
  bool isResident = false, isPeeled = false, isRedundant = false;

  // The `VariantAttr`, which the op has if it `isSpecialized`.
  bool isSpecialized = false, isFallback = false, has64BitOffsets = false;
  std::optional<int> alignment;

  // The rest is derived, and no op keeps it.
  /// Whether 8-bit floats may take an instruction with short sums. Tile kernels
  /// have no such rule of rounding.
  bool allowsPromotion = false;
  /// Whether the body of the op that this was read from has a fold.
  bool hasFolds = false;
  /// Where the first operand is. That of a tile kernel's MMA may stay in
  /// registers or in shared memory, and is then not loaded for each k step.
  enum class Place : uint8_t { Streamed, Registers, Shared };
  Place firstOperand = Place::Streamed;
  bool holdsFirstOperand() const { return firstOperand == Place::Registers; }
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_KERNELSPEC_H
