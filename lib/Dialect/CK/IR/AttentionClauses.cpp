//===- AttentionClauses.cpp - What attention and its gradient share -------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"

#include "Windows.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

std::string AttentionLetters::getScores() const {
  return std::string(sequence != 0, sequence) + batch + groups + query + key;
}

/// The letters that are in the terms that `presence` marks, and in no other.
static std::string getLettersIn(const Notation &notation,
                                std::array<bool, 4> presence) {
  std::string letters = getDistinctLetters(llvm::join(notation.operands, ""));
  for (auto [position, isPresent] : llvm::enumerate(presence))
    letters = (isPresent ? getCommonLetters : getOtherLetters)(
        letters, notation.getTerm(position));
  return letters;
}

static char getLast(StringRef letters) {
  return letters.empty() ? 0 : letters.back();
}

static AttentionLetters findLetters(const Notation &notation, StringRef along,
                                    StringRef sequences, StringRef pages) {
  auto find = [&](std::array<bool, 4> presence) {
    return getOtherLetters(getLettersIn(notation, presence),
                           (sequences + pages).str());
  };
  AttentionLetters letters;
  std::string rows = find({true, false, false, true});
  letters.query = getLast(along.empty() ? rows : getCommonLetters(along, rows));
  letters.groups = getOtherLetters(rows, {&letters.query, 1});
  letters.batch = find({true, true, true, true});
  letters.key = getLast(find({false, true, true, false}));
  letters.head = getLast(find({true, true, false, false}));
  letters.value = getLast(find({false, false, true, true}));
  letters.sequence = getLast(sequences);
  letters.page = getLast(getOtherLetters(pages, sequences));
  return letters;
}

template <typename OpTy>
static void read(AttentionClauses &clauses, OpTy op) {
  Notation notation = *Notation::parse(op.getLayout());
  clauses.letters =
      findLetters(notation, op.getAlong().value_or(""),
                  op.getSequences().value_or(""), op.getPagesLayout());
  clauses.query = {op.getQuery(), notation.operands[0]};
  clauses.key = {op.getKey(), notation.operands[1]};
  clauses.value = {op.getValue(), notation.operands[2]};
  clauses.result = notation.result;
  clauses.bias = {op.getBias(), op.getBiasLayout().str()};
  clauses.sink = {op.getSink(), op.getSinkLayout().str()};
  clauses.pages = {op.getPages(), op.getPagesLayout().str()};
  clauses.scale = op.getScale();
  clauses.isCausal = op.getCausal();
  clauses.isBottomRight = op.getBottomRight();
  clauses.window =
      mixClause(op.getStaticWindow(), op.getWindow(), op.getContext());
  clauses.queries = {op.getQueryOffsets(), op.getQueryLengths()};
  clauses.keys = {op.getKeyOffsets(), op.getKeyLengths()};
  clauses.schedule = op.getScheduleAttr();
  if (op.getCode().empty())
    return;

  auto input = op.getCodeInputs().begin();
  for (auto [code, region, layout] : llvm::zip_equal(
           std::array{&clauses.score, &clauses.mask, &clauses.dropout},
           op.getCode(),
           op.getCodeLayoutsAttr().template getAsValueRange<StringAttr>())) {
    if (region.empty())
      continue;
    code->body = &region.front();
    StringRef terms = layout;
    for (size_t i = code == &clauses.score; i < region.getNumArguments(); ++i) {
      auto [term, rest] = terms.split(',');
      code->inputs.push_back({*input++, term.str()});
      terms = rest;
    }
  }
}

AttentionClauses::AttentionClauses(Operation *op) : op(op) {
  TypeSwitch<Operation *>(op).Case<AttentionOp, AttentionBwdOp>(
      [&](auto own) { read(*this, own); });
}

std::string AttentionClauses::getRowTerm() const {
  return getOtherLetters(result, {&letters.value, 1});
}

SmallVector<AttentionClauses::Input> AttentionClauses::getOtherInputs() const {
  SmallVector<Input> inputs;
  for (const Input &input : {bias, sink})
    if (input.value)
      inputs.push_back(input);
  for (const Code *code : {&score, &mask, &dropout})
    inputs.append(code->inputs);
  return inputs;
}

std::string AttentionClauses::getUnmatchedLetters() const {
  return std::string(bool(queries.offsets), letters.query) +
         std::string(keys.offsets || pages.value, letters.key);
}
