//===- SharedLayout.h - Tiles in shared memory ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_SHAREDLAYOUT_H
#define CK_DIALECT_WAVE_IR_SHAREDLAYOUT_H

#include "CK/Dialect/Wave/IR/Layout.h"
#include "CK/Dialect/Wave/IR/Wave.h"

namespace mlir::ck::wave {

/// The contents of a `SharedType`.
struct SharedLayout {
  SharedLayout() = default;
  explicit SharedLayout(SharedType type);
  SharedType getType(Type elementType) const;

  /// The bytes of one buffer.
  int getBytes() const {
    return countPanels() * shape[1 - fastSide] * getPitch() * elementBytes;
  }
  int countPanels() const { return shape[fastSide] / panel; }
  /// The elements from one line of a panel to the next.
  int getPitch() const { return panel + padding; }
  int64_t getAllBytes() const { return int64_t(getBytes()) * buffers; }
  int getPanelBytes() const { return panel * elementBytes; }
  /// The byte offset of an element before the swizzle, for integers of any
  /// kind.
  template <typename T>
  T getPlainOffset(std::array<T, 2> point) const {
    T along = point[fastSide], offset = point[1 - fastSide] * getPitch();
    if (panel < shape[fastSide])
      along =
          along / panel * (shape[1 - fastSide] * getPitch()) + along % panel;
    return (offset + along) * elementBytes;
  }
  int applySwizzle(int offset) const;
  /// The same bytes, with rows and columns swapped.
  SharedLayout transpose() const {
    SharedLayout swapped = *this;
    swapped.shape = {shape[1], shape[0]};
    swapped.fastSide = 1 - fastSide;
    return swapped;
  }
  bool operator==(const SharedLayout &) const = default;

  Point shape = {};
  int elementBytes = 0, buffers = 1, fastSide = 1, panel = 0, padding = 0;
  SmallVector<int> swizzle;
};

/// The most bytes after which tensor DMA can pad.
constexpr int kLongestPanelBytes = 1024;

/// Checks that tensor DMA can fill the panels of `type`.
LogicalResult verifyBoxPanels(Operation *op, SharedType type);

/// The layout in which each of `waves` has a box of each panel of `shared`, for
/// tensor DMA. The waves must divide the lines.
Layout getBoxLayout(const SharedLayout &shared, int waves, int waveSize);

/// How a tile lies in scratch memory on its way from one layout to another.
struct ScratchImage {
  ScratchImage(const Layout &from, const Layout &to, int elementBytes);

  /// The elements that one access takes in `layout`.
  int getWidth(const Layout &layout) const {
    return getWidth(layout, fastSide);
  }
  template <typename T>
  T getOffset(std::array<T, 2> point) const {
    return point[1 - fastSide] * pitch + point[fastSide] * elementBytes;
  }
  int getBytes() const { return shape[1 - fastSide] * pitch; }

  Point shape;
  int elementBytes, fastSide, pitch;

private:
  int getWidth(const Layout &layout, int side) const;
};

/// Places allocations in shared memory one after another. Scheduling predicts
/// with it what `ck-allocate-shared-memory` then does with it.
class SharedAllocator {
public:
  /// Returns the offset of the new allocation.
  int64_t allocate(int64_t size, int alignment = Target::kAccessBytes) {
    int64_t offset = llvm::alignTo(bytes, alignment);
    bytes = offset + llvm::alignTo(size, Target::kAccessBytes);
    return offset;
  }
  int64_t getBytes() const { return bytes; }

private:
  int64_t bytes = 0;
};

/// The accesses by which threads move a layout to or from shared memory.
struct SharedAccess {
  SharedAccess(const SharedLayout &shared, const Layout &layout,
               ReadKind kind = ReadKind::Plain);

  /// The element that a thread addresses in the access of register 0.
  Point getPointOfThread(int number) const;

  const Layout &layout;
  /// The registers of each access.
  SmallVector<SmallVector<int, 16>, 0> vectors;
  /// The bytes that one access moves.
  int bytes;
  /// Where lanes address each other's elements, what each low bit of a lane's
  /// number adds to its point. The layout accounts for the higher bits.
  SmallVector<Point, 5> laneSteps;
};

/// The bytes that a lane receives from a read that is not plain, or 0 if there
/// is no such read for its elements.
int getReadBytes(ReadKind kind, int elementBytes);

/// The bytes that a lane moves in one access.
int getSharedAccessBytes(const SharedLayout &shared, const Layout &layout,
                         ReadKind kind = ReadKind::Plain);

/// Gives `shared` the swizzle that spares its reads, and its writes unless they
/// are null, from bank conflicts, or that comes closest.
void findSwizzle(SharedLayout &shared, const Target &target,
                 ArrayRef<SharedAccess> reads, const SharedAccess *writes);

/// Gives `shared` the swizzle that hardware expects for its panels.
void setPanelSwizzle(SharedLayout &shared);

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_SHAREDLAYOUT_H
