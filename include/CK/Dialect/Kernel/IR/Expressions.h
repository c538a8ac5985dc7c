//===- Expressions.h - Reasoning about views --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Extents, coordinates and strides are affine expressions, with products of
// symbols. What is known of a run-time value is in its expression: a multiple
// of 8 is `s0 * 8`.
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_EXPRESSIONS_H
#define CK_DIALECT_KERNEL_IR_EXPRESSIONS_H

#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "CK/Dialect/Plan/Utils/Int.h"

namespace mlir::ck::kernel {

using View = SmallVector<Coordinate, 6>;

std::optional<int64_t> getConstant(AffineExpr expr);

/// The product in a form that is the same for any order of the factors.
AffineExpr multiply(AffineExpr lhs, AffineExpr rhs);

/// The value of `expr` at the first point of the iteration space, for symbols
/// of a usual size. It is good for ordering and for guessing, and no more.
double estimate(AffineExpr expr, double symbol = 64);

/// `expr` with the axes that `isDropped` selects at 0.
AffineExpr dropAxes(AffineExpr expr, ArrayRef<Axis> axes,
                    function_ref<bool(const Axis &)> isDropped);

/// By how much `expr` grows along `axis`, or null if that varies.
AffineExpr getCoefficient(AffineExpr expr, unsigned axis);

bool dependsOn(ArrayRef<Coordinate> view, unsigned axis);

/// Whether a coordinate with a bound depends on `axis`.
bool isBounded(ArrayRef<Coordinate> view, unsigned axis);
bool isBounded(ArrayRef<Coordinate> view);

/// The distance in elements between neighbours along a linear axis.
AffineExpr getStride(ArrayRef<Coordinate> view, unsigned axis,
                     MLIRContext *context);

/// Whether `view` walks `outer` and `inner` as it would walk a single axis.
bool canMerge(ArrayRef<Axis> axes, ArrayRef<Coordinate> view, unsigned outer,
              unsigned inner);

/// Checks that `view` has only `axes`, and is linear in all but the batch.
LogicalResult verifyView(ArrayRef<Axis> axes, ArrayRef<Coordinate> view,
                         function_ref<InFlightDiagnostic()> emitError);

/// Emits `expr`, given the values of its dimensions and symbols. `getLeaf` may
/// also take over any larger part.
Int evaluate(AffineExpr expr,
             function_ref<std::optional<Int>(AffineExpr)> getLeaf);

/// One side of a tile as one view sees it: the axes of a kind, slowest first,
/// merged as far as that view allows.
struct Side {
  struct Part {
    /// The fastest of the merged axes.
    unsigned axis;
    AffineExpr extent, stride;
  };

  Side(ArrayRef<Axis> axes, ArrayRef<Coordinate> view, AxisKind kind);

  /// The most elements, up to the power of two `limit`, that one access can
  /// take. `inBounds` says that the tile does not cross the end of the side.
  int getAccessWidth(int limit, bool inBounds) const;

  /// The guessed distance between neighbours; infinite if there is none.
  double estimateStride() const;

  SmallVector<Part, 4> parts;
  /// Whether neighbours are adjacent in memory and lie within the same bounds.
  bool isContiguous = false;
  /// Whether the view is the same all along the side.
  bool isBroadcast = true;
};

/// Whether `view` has no bounds and one stride along each of two sides, which
/// along `fast` is 1.
bool isMatrix(ArrayRef<Axis> axes, ArrayRef<Coordinate> view, AxisKind fast,
              AxisKind slow);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_EXPRESSIONS_H
