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

/// The part of a thread digit that counts lanes, and the part that counts
/// waves. Either may have the size 1. Fails unless the first is whole bits of a
/// lane's number.
std::optional<std::array<Digit, 2>> splitAtWave(Digit digit, int waveSize);

/// The layout of what each wave has once its lanes have reduced `side`.
Layout getWaveResults(const Layout &layout, int side, int waveSize);

/// The layout of one value from each wave that has a share of `layout`.
Layout getOnePerWave(const Layout &layout, int waveSize);

/// The elements of shared memory through which waves merge their results for
/// `rows`, a layout without registers along its columns. 0 if they need not.
int countFoldedElements(const Layout &rows, int waveSize);

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_SHUFFLES_H
