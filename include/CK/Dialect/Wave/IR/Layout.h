//===- Layout.h - Layouts of tiles in registers -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_LAYOUT_H
#define CK_DIALECT_WAVE_IR_LAYOUT_H

#include "CK/Dialect/Wave/IR/Wave.h"
#include "CK/Hardware/Targets.h"

namespace mlir::ck::wave {

/// A row and a column, or a number of each.
using Point = std::array<int, 2>;

/// The contents of a `LayoutAttr`. An element's place in the tile is the sum of
/// its thread's point and its register's point.
struct Layout {
  Layout() = default;
  /// The layout of a tile type.
  explicit Layout(Type tile);
  RankedTensorType getType(Type elementType) const;

  /// Adds a slower digit to a side.
  void append(int side, Digit digit);

  Point getShape() const { return {getExtent(sides[0]), getExtent(sides[1])}; }
  int getRegisterCount() const;
  /// The 32-bit registers that a thread's elements take.
  int countWords(int elementBytes) const {
    return getRegisterCount() / fragment *
           llvm::divideCeil(fragment * elementBytes, 4);
  }
  /// The threads from this number on hold copies.
  int getThreadCount() const;

  Point getPointOfRegister(int number) const;
  Point getPointOfThread(int number) const;
  /// The register whose point is `point`.
  int getRegister(Point point) const;

  /// How many neighbours along `side` a thread holds, as a power of two.
  int getRun(int side) const;
  /// The registers, in groups of `width` neighbours along `side`.
  SmallVector<SmallVector<int, 16>, 0> getVectors(int side, int width) const;

  /// Whether each thread has the same point in both layouts.
  bool sharesThreads(const Layout &other) const;
  /// Whether each thread holds all that it has in `other`, as far as that lies
  /// within this layout's shape.
  bool covers(const Layout &other) const;

  /// The layout of one of `count` equal parts along `side`, whose slowest digit
  /// must count registers.
  Layout slice(int side, int count) const;
  /// The same threads, with registers repeated along `side` beyond a fragment.
  Layout broadcast(int side) const;
  /// The same threads, with one register for each of their shares of `side`, or
  /// if `onlyRuns` for each of their runs along it.
  Layout collapse(int side, bool onlyRuns = false) const;
  /// The same threads, with an extent of 1 along `side`.
  Layout drop(int side) const;
  Layout transpose() const;
  /// The layout in which the bits of weight `l` and `r` along `side` have
  /// changed owners, if there are such bits.
  std::optional<Layout> exchange(int side, int l, int r) const;

  bool operator==(const Layout &) const = default;

  std::array<SmallVector<Digit, 6>, 2> sides;
  int fragment = 1, firstThread = 0;
};

/// Spreads a tile over threads so that neighbouring threads hold neighbouring
/// runs of `width` along `fastSide`, and take turns along the other side.
Layout getBlockedLayout(Point shape, int threads, int fastSide, int width);

/// Likewise along side 0, but a thread's share of side 1 is consecutive, and a
/// few neighbours together hold a widest access's worth of it.
Layout getDeepLayout(Point shape, int threads, int width, int elementBytes);

/// The layout in which each access of all threads covers a consecutive range of
/// a tile that is stored in panels, if there is one.
std::optional<Layout> getLinearLayout(Point shape, int threads, int fastSide,
                                      int width, int panel);

/// For each row and each column of an instruction's operand or result, the row
/// and the column of the tile that it is.
using FragmentMap = std::array<SmallVector<int, 32>, 2>;

/// That map for the first fragment of the first `lanes` threads, if `layout`
/// has its elements where the hardware's `rows` and `columns` do, up to their
/// order.
std::optional<FragmentMap> matchFragment(const Layout &layout,
                                         ArrayRef<Digit> rows,
                                         ArrayRef<Digit> columns, int lanes);

/// The layouts in which waves multiply with an instruction. Sides 0 and 1 of
/// `acc` go with the rows of `operands[0]` and `operands[1]`, and the
/// instruction's rows with `fastSide`.
struct MmaLayouts {
  /// Permutes rows and k among the instructions so that a lane's accumulator
  /// elements are adjacent, in `runs` along each side if the tile allows, and
  /// so are its operands. These hold one slice of k, of `depth`.
  static MmaLayouts getPermuted(const Instruction &instruction, int waveSize,
                                Point shape, Point waves, int depth,
                                int fastSide, Point runs);
  /// Keeps the hardware's order, with a block of the tile for each wave.
  static MmaLayouts getInOrder(const Instruction &instruction, int waveSize,
                               Point shape, Point waves, int fastSide);

  /// Makes the operands hold a slice of `depth`, of which each lane has
  /// consecutive values.
  void permuteDepth(const Instruction &instruction, int depth);

  /// Gives permuted operands the hardware's order of k, which MX blocks follow,
  /// and their scales a layout with a column for each block.
  void addScales(const Instruction &instruction);

  Layout acc;
  std::array<Layout, 2> operands, scales;
};

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_LAYOUT_H
