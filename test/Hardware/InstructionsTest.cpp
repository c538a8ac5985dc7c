//===- InstructionsTest.cpp - The table against AMD's own -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Hardware/Instructions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"

#include "llvm/ADT/Sequence.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::ck;

static std::string readInput(const Twine &name) {
  auto file = llvm::MemoryBuffer::getFile(LAYOUTS_DIR "/" + name);
  return file ? (*file)->getBuffer().str() : "";
}

/// The index that `digits` give to an item of a lane.
static int getIndex(ArrayRef<Digit> digits, int lane, int item) {
  int index = 0;
  for (Digit digit : llvm::reverse(digits))
    index = index * digit.size + (digit.owner == Digit::Thread ? lane : item) /
                                     digit.stride % digit.size;
  return index;
}

/// A layout as `layouts.txt` writes it: a line of "row,column" for each lane.
/// An item has `packing` elements, which are neighbours along rows and columns.
static std::string spell(ArrayRef<Digit> rows, ArrayRef<Digit> columns,
                         int lanes, int items,
                         std::array<int, 2> packing = {1, 1}) {
  int count = packing[0] * packing[1];
  std::string text;
  llvm::raw_string_ostream os(text);
  for (int lane : llvm::seq(lanes))
    for (int item : llvm::seq(items * count))
      os << (item   ? " "
             : lane ? "\n"
                    : "")
         << getIndex(rows, lane, item / count) * packing[0] + item % packing[0]
         << ','
         << getIndex(columns, lane, item / count) * packing[1] +
                item % packing[1];
  return text;
}

TEST(Instructions, MatchAMDsLayoutsAndCycles) {
  std::string layoutText = readInput("layouts.txt");
  llvm::StringMap<StringRef> layouts;
  for (StringRef block : llvm::split(layoutText, "\n\n"))
    layouts[block.split(' ').first] = block.split('\n').second.trim();

  enum Column { Chip, Name = 2, Variant, Cycles = 10, A = 14, B, D };
  std::string rowText = readInput("instructions.csv");
  llvm::StringMap<SmallVector<StringRef>> rows;
  for (StringRef line : llvm::split(StringRef(rowText).trim(), '\n')) {
    auto cells = llvm::to_vector(llvm::split(line, ','));
    StringRef variant = cells[Variant] == "f8" ? "" : cells[Variant];
    rows[(cells[Chip] + " " + cells[Name] + variant).str()] = cells;
  }

  MLIRContext context;
  int compared = 0;
  for (const Target &target : getAllTargets()) {
    // The tables lack gfx1250, whose rows the simulator's own layouts check.
    if (target.has(Feature::Ptx | Feature::WmmaDeep))
      continue;
    // Siblings have the instructions of the chip that the tables list.
    StringRef chip = target.has(Feature::WmmaRepeated) ? "gfx1100"
                     : target.has(Feature::WmmaHalved) ? "gfx1201"
                                                       : target.name.data();
    for (const Instruction &instruction : getInstructions(target, &context)) {
      if (!instruction.isMatrix())
        continue;
      int pair = instruction.aType.getIntOrFloatBitWidth() == 4 ? 2 : 1;
      std::string key =
          (chip + " v_" + instruction.name + (pair == 2 ? "f4" : "")).str();
      SCOPED_TRACE(key);
      ASSERT_TRUE(rows.contains(key));
      ArrayRef<StringRef> row = rows[key];
      const InstructionLayout &layout = instruction.layout;
      int lanes = target.waveSize, items = instruction.getOperandItems();
      EXPECT_EQ(std::to_string(instruction.cycles), row[Cycles].str());
      EXPECT_EQ(spell(layout.aRow, layout.k, lanes, items, {1, pair}),
                layouts[row[A]].str());
      EXPECT_EQ(spell(layout.k, layout.bColumn, lanes, items, {pair, 1}),
                layouts[row[B]].str());
      EXPECT_EQ(
          spell(layout.dRow, layout.dColumn, lanes, instruction.getAccItems()),
          layouts[row[D]].str());
      ++compared;
    }
  }
  EXPECT_GT(compared, 100);
}
