//===- Shuffles.h - Trading values between lanes ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_SHUFFLES_H
#define CK_DIALECT_WAVE_IR_SHUFFLES_H

#include "CK/Dialect/Wave/IR/Layout.h"

namespace mlir::ck::wave {

/// A butterfly shuffle of 32 or 64 bits: the `value` of the lane whose number
/// differs in `bit`.
Value shuffleXor(ImplicitLocOpBuilder &b, Value value, int bit);

/// The bits of a thread's number that count along `side`, for a layout in which
/// they are powers of two.
int getThreadBits(const Layout &layout, int side);

/// The elements of shared memory through which waves merge their results for
/// `rows`, a layout without registers along its columns. 0 if they need not.
int countFoldedElements(const Layout &rows, int waveSize);

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_SHUFFLES_H
