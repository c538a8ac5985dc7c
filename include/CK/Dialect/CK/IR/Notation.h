//===- Notation.h - Layout strings ------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_NOTATION_H
#define CK_DIALECT_CK_IR_NOTATION_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/SmallVector.h"

#include <string>

namespace mlir::ck {

/// A parsed layout string such as "mk,kn->mn": a letter per axis, and a term
/// per operand and for the result.
struct Notation {
  SmallVector<std::string, 4> operands;
  std::string result;

  /// Reports what is wrong through `emitError`, which may be null.
  static FailureOr<Notation>
  parse(StringRef text, function_ref<InFlightDiagnostic()> emitError = {});

  /// The term "ab..." of `rank` letters.
  static std::string getAlphabet(int64_t rank);

  /// The term of an operand, or of the result after the last of them.
  StringRef getTerm(unsigned position) const {
    return position < operands.size() ? operands[position] : result;
  }

  std::string str() const;
};

/// The terms of a layout with several results, such as "mn,n->mn,m".
struct Terms {
  SmallVector<std::string> operands, results;

  /// Reports what is wrong through `emitError`, which may be null.
  static FailureOr<Terms>
  parse(StringRef text, function_ref<InFlightDiagnostic()> emitError = {});

  std::string str() const;
};

/// The letters of `term` that `others` has too, or lacks.
std::string getCommonLetters(StringRef term, StringRef others);
std::string getOtherLetters(StringRef term, StringRef others);

/// Each letter of `letters` once, in the order of its first appearance.
std::string getDistinctLetters(StringRef letters);

/// Replaces each letter of `term` by the letter of `to` that stands where it
/// stands in `from`.
std::string renameLetters(StringRef term, StringRef from, StringRef to);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_NOTATION_H
