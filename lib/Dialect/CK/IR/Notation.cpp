//===- Notation.cpp - Layout strings --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Notation.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;

FailureOr<Notation>
Notation::parse(StringRef text, function_ref<InFlightDiagnostic()> emitError) {
  auto fail = [&](const Twine &reason) {
    if (emitError)
      emitError() << "layout \"" << text << "\" " << reason;
    return failure();
  };

  if (text.count("->") != 1)
    return fail("must have one '->' between the operands and the result");
  auto [operandText, resultText] = text.split("->");
  SmallVector<StringRef> terms;
  operandText.split(terms, ',');
  terms.push_back(resultText);

  Notation notation;
  for (StringRef spaced : terms) {
    StringRef term = spaced.trim();
    if (!llvm::all_of(term, llvm::isAlpha))
      return fail("must use the letters a-z and A-Z alone, but has the term '" +
                  term + "'");
    for (char letter : term)
      if (term.count(letter) > 1)
        return fail("repeats the letter '" + Twine(letter) + "' in the term '" +
                    term + "'");
    notation.operands.push_back(term.str());
  }
  notation.result = notation.operands.pop_back_val();
  return notation;
}

std::string Notation::getAlphabet(int64_t rank) {
  return StringRef("abcdefghijklmnopqrstuvwxyz").take_front(rank).str();
}

std::string Notation::str() const {
  return llvm::join(operands, ",") + "->" + result;
}

std::string ck::renameLetters(StringRef term, StringRef from, StringRef to) {
  std::string renamed;
  for (char letter : term)
    renamed += to[from.find(letter)];
  return renamed;
}
