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

/// Without `hasSeveralResults`, a comma is no separator after the arrow.
static FailureOr<Terms>
parseTerms(StringRef text, bool hasSeveralResults,
           function_ref<InFlightDiagnostic()> emitError) {
  auto fail = [&](const Twine &reason) {
    if (emitError)
      emitError() << "layout \"" << text << "\" " << reason;
    return failure();
  };
  auto split = [&](StringRef side, int commas,
                   SmallVector<std::string> &terms) -> LogicalResult {
    SmallVector<StringRef> parts;
    side.split(parts, ',', commas);
    for (StringRef spaced : parts) {
      StringRef term = spaced.trim();
      if (!llvm::all_of(term, llvm::isAlpha))
        return fail(
            "must use the letters a-z and A-Z alone, but has the term '" +
            term + "'");
      for (char letter : term)
        if (term.count(letter) > 1)
          return fail("repeats the letter '" + Twine(letter) +
                      "' in the term '" + term + "'");
      terms.push_back(term.str());
    }
    return success();
  };

  if (text.count("->") != 1)
    return fail("must have one '->' between the operands and the result");
  auto [operands, results] = text.split("->");
  Terms terms;
  if (failed(split(operands, -1, terms.operands)) ||
      failed(split(results, hasSeveralResults ? -1 : 0, terms.results)))
    return failure();
  return terms;
}

FailureOr<Terms> Terms::parse(StringRef text,
                              function_ref<InFlightDiagnostic()> emitError) {
  return parseTerms(text, true, emitError);
}

std::string Terms::str() const {
  return llvm::join(operands, ",") + "->" + llvm::join(results, ",");
}

FailureOr<Notation>
Notation::parse(StringRef text, function_ref<InFlightDiagnostic()> emitError) {
  FailureOr<Terms> terms = parseTerms(text, false, emitError);
  if (failed(terms))
    return failure();
  return Notation{std::move(terms->operands), terms->results.front()};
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

std::string ck::getCommonLetters(StringRef term, StringRef others) {
  return getOtherLetters(term, getOtherLetters(term, others));
}

std::string ck::getOtherLetters(StringRef term, StringRef others) {
  std::string letters = term.str();
  llvm::erase_if(letters, [&](char c) { return others.contains(c); });
  return letters;
}

std::string ck::getDistinctLetters(StringRef letters) {
  std::string distinct;
  for (char letter : letters)
    if (!llvm::is_contained(distinct, letter))
      distinct += letter;
  return distinct;
}
