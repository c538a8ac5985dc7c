//===- Tile.h - The ck_tile dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILE_H
#define CK_DIALECT_TILE_IR_TILE_H

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Target/Instructions.h"
#include "mlir/IR/AffineExpr.h"

#include "CK/Dialect/Tile/IR/TileEnums.h.inc"

namespace mlir::ck::tile {

/// An entry of an `AxesAttr`.
struct Axis {
  AxisKind kind;
  AffineExpr extent;

  /// Whether all threads of a workgroup are at the same point of this axis.
  bool isUniform() const { return kind < AxisKind::M; }
  bool operator==(const Axis &) const = default;
  friend llvm::hash_code hash_value(const Axis &axis) { // NOLINT: LLVM's hook
    return llvm::hash_combine(axis.kind, axis.extent);
  }
};

/// An entry of a `ViewAttr`. `bound` is null where `index` cannot leave the
/// tensor.
struct Coordinate {
  AffineExpr index, bound, stride;

  bool operator==(const Coordinate &) const = default;
  friend llvm::hash_code
  hash_value(const Coordinate &c) { // NOLINT: LLVM's hook
    return llvm::hash_combine(c.index, c.bound, c.stride);
  }
};

/// Whether `type` is a matrix whose encoding is a layout of its shape.
bool isTile(Type type);

} // namespace mlir::ck::tile

#include "CK/Dialect/Tile/IR/TileOpsDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Tile/IR/TileAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Tile/IR/TileOps.h.inc"

#endif // CK_DIALECT_TILE_IR_TILE_H
