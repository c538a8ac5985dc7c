//===- Reductions.h - Reductions --------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_REDUCTIONS_H
#define CK_DIALECT_CK_IR_REDUCTIONS_H

#include "CK/Dialect/CK/IR/CK.h"

namespace mlir::ck {

/// What each letter of a reduction does.
struct ReductionLetters : Terms {
  /// The letters that folds combine.
  std::string over;
  /// Per spatial axis, the letters of the image, the output and the taps.
  SmallVector<std::string, 3> windows;

  /// Whether the results are images, as a pooling's gradient is.
  bool isGradient() const;
  /// Per spatial axis, the letter whose value follows from the other two: the
  /// image's, or in a gradient the output's.
  std::string getDerived() const;
  std::string getTaps() const;
  /// The letters that every result has, in the order of the first.
  std::string getKept() const;
  /// Whether a position in `term` changes along the `over` letters.
  bool varies(StringRef term) const;
};

} // namespace mlir::ck

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Reductions.h.inc"

#endif // CK_DIALECT_CK_IR_REDUCTIONS_H
