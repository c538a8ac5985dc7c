//===- Addresses.h - Where a lane reads and writes --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_ADDRESSES_H
#define CK_LIB_CONVERSION_WAVETOLANE_ADDRESSES_H

#include "Registers.h"

#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/KernelIndices.h"
#include "CK/Dialect/Wave/IR/Layout.h"

namespace mlir::ck::wave {

/// The calling thread's place in a layout.
class ThreadPlace {
public:
  /// Of the thread whose number, from the layout's first, is `id`.
  ThreadPlace(plan::KernelOp kernel, const Layout &layout, Int id);
  /// The calling thread's number.
  static Int getId(ImplicitLocOpBuilder &b, const Layout &layout);

  std::array<Int, 2> point;
  /// Whether this is the first thread to hold its elements.
  Int isOwner;
};

/// Turns a window into a base that the workgroup shares, and an offset and a
/// mask for each access of a lane.
///
/// Whatever stays the same from step to step is emitted as the same ops each
/// time, so that CSE leaves one copy before the loop. In the loop, the base
/// moves in scalar registers, and padding costs a shift of a precomputed mask.
class WindowAddresses {
public:
  /// `rowOffsets` are the fragments of the op's operand of that name.
  template <typename OpTy>
  WindowAddresses(ImplicitLocOpBuilder &b, OpTy op, ValueRange rowOffsets)
      : WindowAddresses(b, op, rowOffsets, op.getTile().getType(),
                        ThreadPlace::getId(b, Layout(op.getTile().getType()))) {
  }
  template <typename OpTy>
  WindowAddresses(ImplicitLocOpBuilder &b, OpTy op, ValueRange rowOffsets,
                  RankedTensorType tile, Int threadId)
      : WindowAddresses(b, op, op.getWindow(), op.getSymbols(),
                        op.getPosition(), {op.getRowEnd(), op.getColumnEnd()},
                        op.getInBounds(), op.getRows(), tile, threadId) {
    if (op.getRowOffsets())
      indexedRows.emplace(b, op.getRowOffsets().getType(), rowOffsets);
  }

  /// The registers of each access, which takes at most `limit` elements.
  SmallVector<SmallVector<int, 16>, 0> getAccesses(int limit = INT_MAX) const;

  /// Wider accesses than those, of which one in each line may cross the end of
  /// a side.
  struct RaggedAccesses {
    SmallVector<SmallVector<int, 16>, 0> runs;
    /// The most elements that such an access has before the end.
    int remainder;
    /// Whether the tile has that end.
    Int hasEnd;
  };
  std::optional<RaggedAccesses> getRaggedAccesses();
  /// The offset of a run if all of it exists, and that of its element `i` if
  /// only some of it does.
  Value getWholeOffset(ArrayRef<int> run);
  Value getRemainderOffset(ArrayRef<int> run, int i);

  /// The base in bytes, as an i64. Where elements are in no memory or share
  /// bytes, it and the offsets count elements.
  Value getBase();
  /// In bytes from the base, or negative if the element of register `number`
  /// does not exist.
  Value getOffset(int number);

  /// For a plain matrix: the elements between neighbours along a side, as an
  /// i64, and how many there are from the tile's corner on, as an i32.
  Int getStride(int side);
  Int countLeft(int side);

private:
  /// What a row or a column adds to an offset and to each bounded coordinate.
  struct Line {
    Int offset, exists;
    SmallVector<Int, 3> coordinates;
    /// What it adds in 64 bits, beside an offset of 32.
    std::optional<Int> wideOffset = {};
  };

  WindowAddresses(ImplicitLocOpBuilder &b, Operation *op, WindowAttr window,
                  ValueRange symbols, ValueRange position,
                  std::array<Value, 2> ends, ArrayRef<bool> inBounds,
                  std::optional<int> wantedRows, RankedTensorType tile,
                  Int threadId);

  Type getOffsetType() const {
    return indexedRows ? indexedRows->elementType : indices.type;
  }
  /// The most elements that a lane has side by side for one access.
  int getRun(int side, int limit) const;
  SmallVector<Int> getDigits(int side, Int index);
  const Line &getLine(int side, int registerIndex);
  bool movesWith(const kernel::Coordinate &coordinate,
                 kernel::AxisKind kind) const;
  /// The part of a coordinate that the batch gives, or that the steps add.
  AffineExpr getFixedPart(const kernel::Coordinate &coordinate) const;
  AffineExpr getStepPart(const kernel::Coordinate &coordinate) const;
  void numberTaps();
  /// A bit for each tap at which `coordinate`, with `start` from all but the
  /// steps, is out of bounds.
  Int getMissingTaps(const kernel::Coordinate &coordinate, Int start);

  ImplicitLocOpBuilder &b;
  KernelIndices indices;
  ArrayRef<kernel::Axis> axes;
  ArrayRef<kernel::Coordinate> view;
  SmallVector<kernel::Coordinate, 3> bounded;
  std::array<kernel::AxisKind, 2> kinds;
  std::array<kernel::Side, 2> sides;
  /// Null where a side ends with its axes.
  std::array<Value, 2> ends;
  ArrayRef<bool> inBounds;
  std::optional<int> wantedRows;
  std::optional<Registers> indexedRows;
  Layout layout;
  int elementBytes, widest;
  bool isStore, isFill;
  ThreadPlace thread;

  /// The coordinates of the uniform axes by position, and the tile's corner.
  SmallVector<Int> point;
  std::array<Int, 2> origin;
  std::array<DenseMap<int, Line>, 2> lines;

  /// Each combination of the steps that move a bounded coordinate, as values of
  /// all axes; empty if they do not fit one mask. And which of them this is.
  SmallVector<SmallVector<AffineExpr>> taps;
  Int tap;
};

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_ADDRESSES_H
