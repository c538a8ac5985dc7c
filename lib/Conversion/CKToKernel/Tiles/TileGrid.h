//===- TileGrid.h - Tiles of an iteration space -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEGRID_H
#define CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEGRID_H

#include "TileProgram.h"

namespace mlir::ck::tiles {

/// The open sizes.
inline const tile::Extent kRows = tile::Extent::open('m'),
                          kColumns = tile::Extent::open('n'),
                          kDepth = tile::Extent::open('k');

/// A program that keeps where its tile lies along each of its letters. Several
/// letters may be flattened into the rows.
class TileGrid : public TileProgram {
public:
  using TileProgram::TileProgram;

  /// New letters, which lie at 0 until they are placed.
  std::string addLetters(ArrayRef<Int> extents);
  char addLetter(Int extent) { return addLetters(extent)[0]; }
  Int getExtent(char letter) const { return lines.at(letter).extent; }
  SmallVector<Int> getExtents(StringRef letters) const {
    return llvm::map_to_vector(letters,
                               [&](char letter) { return getExtent(letter); });
  }
  Int count(StringRef letters) const;
  /// Those whose extent is not known to be 1.
  std::string dropUnits(StringRef letters) const;

  /// These add an axis to the grid: for each value of `letters`, or for each
  /// tile of them. They do nothing without letters.
  void addOuter(StringRef letters);
  void addRows(StringRef letters);
  void addColumns(StringRef letter, tile::Extent step = kColumns);
  /// Emits the kernel, and refuses a call in which an index would not fit an
  /// i32.
  LogicalResult finish();

  /// Places `letter` along a side of the tile.
  void setSide(char letter, const Index &index, tile::Extent step);
  /// Places it at a scalar, or for each row at an entry of a column.
  void setIndex(char letter, Value index);
  /// Each element's index, and whether it is within the letter's extent.
  Value getIndex(char letter);
  Value isInside(char letter);
  /// Whether each row is one of the iteration space. Null if there are none.
  Value isRow();

  Value load(const Storage &storage, StringRef term, Value padding = {});
  void store(Value value, const Storage &storage, StringRef term);

private:
  struct Line {
    Int extent;
    Index index = {};
    tile::Extent step = 1;
  };
  std::pair<Tensor, Place> locate(const Storage &storage, StringRef term);

  llvm::SmallDenseMap<char, Line, 16> lines;
  /// The letters of the rows. If they are several, `flat` counts the rows.
  std::string rows;
  char flat = 0;
  /// What the kernel counts with an i32.
  SmallVector<Int> counts;
};

} // namespace mlir::ck::tiles

#endif // CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEGRID_H
