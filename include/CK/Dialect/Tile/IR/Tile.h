//===- Tile.h - The ck_tile dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILE_H
#define CK_DIALECT_TILE_IR_TILE_H

#include "CK/Dialect/CK/IR/CK.h"

#include "CK/Dialect/Tile/IR/TileOpsDialect.h.inc"

namespace mlir::ck::tile {

/// The names of the open sizes, in the order of a schedule's `tile`.
constexpr StringLiteral kSizeLetters = "mnk";
/// The longest side of a tile, and the most elements that one may have.
constexpr int64_t kMaxExtent = 1 << 16, kMaxElements = 1 << 17;

/// A side of a tile, or a step of a grid: a number, or else an open size.
struct Extent {
  Extent(int64_t number) : number(number) {}
  static Extent open(char letter) {
    Extent extent(ShapedType::kDynamic);
    extent.letter = letter;
    return extent;
  }
  /// Reads an entry of a kernel's `steps`.
  static std::optional<Extent> get(Attribute step);

  bool operator==(const Extent &) const = default;

  int64_t number;
  char letter = 0;
};
using Shape = std::array<Extent, 2>;

bool isTile(Type type);
Shape getShape(Type tile);
RankedTensorType getTileType(Shape shape, Type elementType);

/// Whether `op` is an `arith` or a `math` op.
bool isElementwise(Operation *op);

/// Checks that `body` holds only what a kernel may.
LogicalResult verifyKernelBody(Block &body);

/// The letters of the open sizes of a kernel with these `steps`, in the order
/// of `kSizeLetters`.
std::string getOpenSizes(ArrayAttr steps, Block &body);
/// For m, n and k, a number that the size must divide, or 0. Where an index
/// that steps by the size is divided by a constant to say what to load, as for
/// the scale of a group, no step may straddle two groups.
std::array<int64_t, 3> getGroupSizes(ArrayAttr steps, Block &body);
/// Gives the open sizes of `body` the values that `sizes` has for m, n and k,
/// and returns `steps` as numbers.
ArrayAttr setOpenSizes(ArrayAttr steps, Block &body, ArrayRef<int> sizes);

} // namespace mlir::ck::tile

#include "CK/Dialect/Tile/IR/TileInterfaces.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Tile/IR/TileOps.h.inc"

#endif // CK_DIALECT_TILE_IR_TILE_H
