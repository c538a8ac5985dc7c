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

/// Replaces each letter of `term` by the letter of `to` that stands where it
/// stands in `from`.
std::string renameLetters(StringRef term, StringRef from, StringRef to);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_NOTATION_H
