//===- MatrixTable.h - The matrix instructions ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_MATRIXTABLE_H
#define CK_SIMULATOR_SEMANTICS_MATRIXTABLE_H

#include "Chip.h"

namespace ck::sim {

enum class Element : uint8_t {
  Float64,
  Float32,
  /// An f32 of which only 10 bits of mantissa count.
  Xf32,
  Float16,
  BFloat16,
  /// E4M3 and E5M2, in the chip's flavour.
  Fp8,
  Bf8,
  /// E2M3, E3M2 and E2M1.
  Fp6,
  Bf6,
  Fp4,
  /// One of the five above, which a modifier chooses.
  Chosen,
  Int32,
  /// Signed in MFMA. In WMMA, `neg_lo` says.
  Int8,
  Int4,
};

unsigned getBits(Element element);

/// D = A B + C on `blocks` sets of matrices, where D is `size` x `size`. The
/// blocks of a WMMA share B, and are the halves of an A and D of 32 rows.
struct MatrixOp {
  StringRef name;
  /// The MatrixUnits that have it.
  unsigned units;
  unsigned size;
  unsigned depth;
  unsigned blocks;
  Element a;
  Element b;
  Element d;
  /// For f8f6f4, the figure with 8-bit operands.
  unsigned cycles;
  Element c = d;
};

const MatrixOp *findMatrixOp(StringRef name, MatrixUnit unit);

/// The place of the first of `size` elements that lie in consecutive lanes.
struct Place {
  unsigned item;
  unsigned lane;
};

/// Returns the clocks that `op` takes on operands of these types.
unsigned getCycles(const MatrixOp &op, MatrixUnit unit, Element a, Element b);

/// Returns the place of column `k` of A, or of row `k` of B.
Place locateFactor(const MatrixOp &op, MatrixUnit unit, Element element,
                   unsigned block, unsigned k);

/// Returns the place of a row of C or D.
Place locateSum(const MatrixOp &op, MatrixUnit unit, unsigned block,
                unsigned row);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_MATRIXTABLE_H
