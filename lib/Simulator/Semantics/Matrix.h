//===- Matrix.h - A matrix instruction with its operands --------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_MATRIX_H
#define CK_SIMULATOR_SEMANTICS_MATRIX_H

#include "Semantics/Decoder.h"
#include "Semantics/MatrixTable.h"

namespace ck::sim {

/// The scales of A or B, each for a run of `depth` consecutive k.
struct Scales {
  /// Where the scales of one run lie, for the first row of A or column of B.
  struct Place {
    U8 word;
    U8 lane;
    U8 byte;
  };

  unsigned depth = 32;
  /// The value of each bit pattern.
  const F32 *values = nullptr;
  /// They are in VGPRs from here on, or else in `uniform`.
  std::optional<Register> first;
  ScalarSource uniform;
  /// For each block and run.
  SmallVector<Place, 16> places;
};

/// A or B.
struct Factor {
  RegisterRange registers;
  Element element;
  bool isSigned = true;
  bool flushesDenormals = false;
  /// The value of each bit pattern of a small float.
  const F32 *values = nullptr;
  /// The items, as bits of their index's parity, that are negated.
  U32 negatedItems = 0;
  /// For each block and k: the item times kMaxLanes, plus the lane.
  std::vector<U16> places;
  /// How many lanes those refer to.
  unsigned numLanes = 0;
  std::optional<Scales> scales;
};

struct Multiplication {
  const MatrixOp *op;
  MatrixUnit unit;
  std::array<Factor, 2> factors;
  RegisterRange result;
  /// C is a constant unless it has registers.
  std::optional<RegisterRange> addend;
  U64 constant = 0;
  bool negatesAddend = false;
  bool takesAbsoluteAddend = false;
  /// For each block and row, a place as in a factor.
  std::vector<U16> rows;
  unsigned numSumItems = 0;
  /// Where a 16-bit sum lies: `sumsPerRegister` of them, from this bit.
  unsigned sumShift = 0;
  unsigned sumsPerRegister = 1;
  bool saturates = false;
  /// The registers of C and D are already the arrays that the sums need.
  bool sumsInPlace = false;
};

std::function<void(Wave &)> makeExecutor(Multiplication mul);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_MATRIX_H
