//===- Tiling.h - What follows from a schedule ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_UTILS_TILING_H
#define CK_DIALECT_TILE_UTILS_TILING_H

#include "CK/Dialect/Tile/Utils/Contraction.h"
#include "CK/Dialect/Tile/Utils/Layout.h"

namespace mlir::ck::tile {

/// Takes the reason why a schedule cannot be met. May be null.
using Complaint = function_ref<void(const Twine &)>;

/// The instruction of a product, and what it is given.
struct Multiplier {
  /// The fastest that the target has, of `kind` if that is given, and with a
  /// depth that divides `tileK` unless that is 0.
  static std::optional<Multiplier> select(const Contraction &contraction,
                                          const Target &target,
                                          std::optional<InstructionKind> kind,
                                          int tileK);

  /// The type that the instruction takes a factor in.
  Type getOperandType(int factor) const {
    return factor == fastSide ? instruction.aType : instruction.bType;
  }
  /// What the instruction covers along m or n.
  int getExtent(int side) const {
    return side == fastSide ? instruction.getRows() : instruction.getColumns();
  }

  Instruction instruction;
  /// The side along which the output is contiguous. Its factor is operand A.
  int fastSide;
  /// Whether an unsigned factor is multiplied as a signed one that is 128 less.
  std::array<bool, 2> isFlipped;
};

/// How the views of a product allow it to be accessed, for any tile.
struct AccessWidths {
  explicit AccessWidths(const Contraction &contraction);

  /// For each factor, the side of its tile that runs through memory, and the
  /// most elements that one load in the main loop takes along it.
  std::array<int, 2> fastSides, loads;
  int store;
};

/// The layouts and the resources of a product with a complete schedule.
struct ProductTiling {
  static std::optional<ProductTiling>
  get(const Contraction &contraction, const Target &target,
      const Multiplier &multiplier, const AccessWidths &widths,
      std::array<int, 3> tile, Point waves, Complaint complain);

  Multiplier multiplier;
  std::array<int, 3> tile;
  int threads;
  /// The part of a step's k that is read from shared memory at a time.
  int sliceDepth;
  MultiplyLayouts layouts;
  /// How threads share the loading of each factor.
  std::array<Layout, 2> loads;

  int sharedBytes = 0;
  /// Per lane: for the sums, and an estimate for all the rest of the main loop.
  int sumRegisters = 0, otherRegisters = 0;
  /// Whether the sums live in accumulation registers.
  bool usesAccumulators = false;
};

/// The layout of a contraction whose lanes read what they need themselves. A
/// tile that is large for its threads is cut into parts along its slow side,
/// each for a workgroup of its own.
struct DirectTiling {
  DirectTiling(const Contraction &contraction, const Target &target,
               Point tile);

  /// The side that runs through memory, and the widest access along it.
  static std::pair<int, int> getFastSide(const Contraction &contraction);

  static constexpr int kMaxThreads = 256;
  static constexpr int kMaxElements = 1 << 18;
  static constexpr int kElementsPerThread = 16;

  int fastSide;
  int threads;
  int parts;
  /// Of one part.
  Layout layout;
};

/// The XOR masks of a `SharedType` that spare a tile's writes and reads from
/// bank conflicts, or come closest to that.
SmallVector<int> findSwizzle(const Target &target, Point shape,
                             int elementBytes, const Layout &write,
                             const Layout &read);

/// The byte offset at which `swizzle` puts the byte `offset`.
int applySwizzle(ArrayRef<int> swizzle, int offset);

/// The elements that one access to shared memory takes along the columns.
inline int getSharedWidth(const Layout &layout, int elementBytes) {
  return std::min(layout.getRun(1), Target::kAccessBytes / elementBytes);
}

} // namespace mlir::ck::tile

#endif // CK_DIALECT_TILE_UTILS_TILING_H
