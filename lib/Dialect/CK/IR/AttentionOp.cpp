//===- AttentionOp.cpp - ck.attention -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "Verification.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;

Notation AttentionOp::getNotation() { return *Notation::parse(getLayout()); }

/// The letters that are in the terms that `presence` marks, and in no other.
static std::string getLettersIn(const Notation &notation,
                                std::array<bool, 4> presence) {
  std::string letters = getDistinctLetters(llvm::join(notation.operands, ""));
  for (auto [position, isPresent] : llvm::enumerate(presence))
    letters = (isPresent ? getCommonLetters : getOtherLetters)(
        letters, notation.getTerm(position));
  return letters;
}

AttentionLetters AttentionOp::getLetters() {
  Notation notation = getNotation();
  return {.batch = getLettersIn(notation, {true, true, true, true}),
          .queries = getLettersIn(notation, {true, false, false, true}),
          .key = getLettersIn(notation, {false, true, true, false}),
          .head = getLettersIn(notation, {true, true, false, false}),
          .value = getLettersIn(notation, {false, false, true, true})};
}

LogicalResult AttentionOp::verify() {
  SmallVector<Type> types = {getQuery().getType(), getKey().getType(),
                             getValue().getType(), getType()};
  FailureOr<Notation> notation = verifyNotation(*this, getLayout(), types);
  if (failed(notation))
    return failure();
  if (!llvm::all_equal({getElementTypeOrSelf(types[0]),
                        getElementTypeOrSelf(types[1]),
                        getElementTypeOrSelf(types[2])}))
    return emitOpError(
               "query, key and value must have one element type, but are ")
           << ArrayRef(types).drop_back();

  AttentionLetters letters = getLetters();
  const std::pair<StringRef, StringRef> singles[] = {
      {letters.head, "the query and the key"},
      {letters.key, "the key and the value"},
      {letters.value, "the value and the result"}};
  for (auto [found, where] : singles)
    if (found.size() != 1)
      return emitOpError("one letter must be in ")
             << where << " alone, but \"" << getLayout() << "\" has "
             << found.size();
  if (letters.queries.empty())
    return emitOpError(
               "a letter must be in the query and the result alone, but \"")
           << getLayout() << "\" has none";
  SmallVector<std::string, 4> terms = notation->operands;
  terms.push_back(notation->result);
  std::string scores = letters.batch + letters.queries + letters.key;
  std::string stray = getOtherLetters(llvm::join(terms, ""),
                                      scores + letters.head + letters.value);
  if (!stray.empty())
    return emitOpError("'") << Twine(stray[0])
                            << "' must be in all four terms, or in the query "
                               "and the result alone";

  StringRef bias = getBiasLayout();
  if (getCommonLetters(getDistinctLetters(bias), getBias() ? scores : "") !=
      bias)
    return emitOpError("the bias must have letters among '")
           << scores << "', each once, but has '" << bias << "'";
  if (getBias()) {
    terms.push_back(bias.str());
    types.push_back(getBias().getType());
  }
  return success(succeeded(verifyRanks(*this, terms, types)) &&
                 succeeded(verifyExtents(*this, terms, types)));
}
