//===- TileGrid.cpp - Tiles of an iteration space -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "TileGrid.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tiles;

std::string TileGrid::addLetters(ArrayRef<Int> extents) {
  std::string letters;
  for (Int extent : extents) {
    char letter = lines.size() + 1;
    lines[letter] = {extent};
    letters += letter;
  }
  return letters;
}

Int TileGrid::count(StringRef letters) const {
  Int total = 1;
  for (char letter : letters)
    total = total * getExtent(letter);
  return total;
}

std::string TileGrid::dropUnits(StringRef letters) const {
  std::string kept = letters.str();
  llvm::erase_if(kept, [&](char letter) { return getExtent(letter).is(1); });
  return kept;
}

void TileGrid::addOuter(StringRef letters) {
  if (letters.empty())
    return;
  Int number = addAxis(counts.emplace_back(count(letters)));
  for (char letter : llvm::reverse(letters.drop_front())) {
    Int extent = ck::max(pass(getExtent(letter)), 1);
    lines[letter].index = number % extent;
    number = number / extent;
  }
  lines[letters.front()].index = number;
}

void TileGrid::addRows(StringRef letters) {
  if (letters.empty())
    return;
  rows = letters;
  char letter = rows.size() == 1 ? rows[0] : flat = addLetter(count(rows));
  setSide(letter, {addAxis(getExtent(letter), kRows), 0}, kRows);
  if (!flat)
    return;
  // The slowest letter takes the rows beyond the end, and so masks them.
  Value number = getIndex(flat);
  for (char own : llvm::reverse(letters.drop_front())) {
    Int extent = ck::max(pass(getExtent(own)), 1);
    setIndex(own, rem(number, extent));
    number = div(number, extent);
  }
  setIndex(letters.front(), number);
}

void TileGrid::addColumns(StringRef letter, tile::Extent step) {
  if (!letter.empty())
    setSide(letter[0],
            {step.letter ? addAxis(getExtent(letter[0]), step) : 0, 1}, step);
}

LogicalResult TileGrid::finish() {
  for (Int extent : counts)
    if (failed(addCheck(
            host, isAtMost(extent, kMaxExtent),
            "this op takes at most {} rows, or elements in a row, but has {}",
            {kMaxExtent, extent})))
      return failure();
  if (!hasAxes())
    addAxis(1);
  TileProgram::finish(1);
  return success();
}

void TileGrid::setSide(char letter, const Index &index, tile::Extent step) {
  lines[letter].index = index;
  lines[letter].step = step;
  counts.push_back(getExtent(letter));
  if (index.end)
    rows = letter;
}

void TileGrid::setIndex(char letter, Value index) {
  bool isColumn = tile::isTile(index.getType());
  lines[letter].index = isColumn ? Index(index) : Index(Int(b, index));
  lines[letter].step = isColumn ? tile::getShape(index.getType())[0] : 1;
}

Value TileGrid::getIndex(char letter) {
  const Line &line = lines.at(letter);
  return getIndices(line.index, {line.step, line.step});
}

Value TileGrid::isInside(char letter) {
  std::optional<Int> end = lines.at(letter).index.end;
  return isLess(getIndex(letter), end ? *end : pass(getExtent(letter)));
}

Value TileGrid::isRow() {
  return rows.empty() ? Value() : isInside(flat ? flat : rows[0]);
}

std::pair<Tensor, Place> TileGrid::locate(const Storage &storage,
                                          StringRef term) {
  // Tensors take the letters' extents, so that the kernel sees which are equal.
  Tensor tensor = {storage, term.str()};
  for (auto [letter, extent] : llvm::zip_equal(term, tensor.storage.extents))
    extent = getExtent(letter);
  if (size_t first = term.find(rows); flat && first != StringRef::npos)
    if (std::optional<Storage> merged =
            tensor.storage.merge(first, rows.size())) {
      tensor = {*merged, tensor.term.replace(first, rows.size(), 1, flat)};
      tensor.storage.extents[first] = getExtent(flat);
    }

  Place place;
  tensor.isMinor = true;
  for (char letter : tensor.term) {
    const Line &line = lines.at(letter);
    place.indices[letter] = line.index;
    if (line.index.column || line.index.side)
      place.shape[line.index.side.value_or(0)] = line.step;
    tensor.isMinor &= line.index.side != 1;
  }
  return {tensor, place};
}

Value TileGrid::load(const Storage &storage, StringRef term, Value padding) {
  auto [tensor, place] = locate(storage, term);
  return TileProgram::load(tensor, place, padding);
}

void TileGrid::store(Value value, const Storage &storage, StringRef term) {
  auto [tensor, place] = locate(storage, term);
  TileProgram::store(value, tensor, place);
}
