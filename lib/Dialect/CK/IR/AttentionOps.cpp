//===- AttentionOps.cpp - ck.attention and ck.attention_bwd ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"

#include "Bytecode.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Verification.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;
using Input = AttentionClauses::Input;

/// The keywords of the regions, in their order.
constexpr StringLiteral kCodeNames[] = {"score", "mask", "dropout"};

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

static bool has(StringRef term, char letter) { return term.contains(letter); }

/// Checks what `AttentionClauses` relies on.
template <typename OpTy>
static LogicalResult verifyStructure(OpTy op, Type result) {
  if (failed(verifyNotation(op, op.getLayout(),
                            {op.getQuery().getType(), op.getKey().getType(),
                             op.getValue().getType(), result})))
    return failure();
  ArrayRef<int64_t> window = op.getStaticWindow().value_or(ArrayRef<int64_t>());
  if (failed(verifyListOfOperandsOrIntegers(
          op, "window", op.getStaticWindow() ? 2 : 0, window, op.getWindow())))
    return failure();
  for (std::optional<StringRef> letter : {op.getAlong(), op.getSequences()})
    if (letter && (letter->size() != 1 || !llvm::isAlpha(letter->front())))
      return op.emitOpError("needs one letter after 'along' and 'sequences', "
                            "but has \"")
             << *letter << '"';

  ArrayAttr layouts = op.getCodeLayoutsAttr();
  size_t count = layouts ? std::size(kCodeNames) : 0, inputs = 0;
  if (op.getCode().size() != count || (layouts && layouts.size() != count))
    return op.emitOpError("needs three regions and their layouts, or none");
  for (auto [number, region] : llvm::enumerate(op.getCode())) {
    StringRef layout = cast<StringAttr>(layouts[number]).getValue();
    int64_t own =
        region.empty() ? 0 : int64_t(region.getNumArguments()) - (number == 0);
    if (own < 0)
      return op.emitOpError("needs the score as the first argument of 'score'");
    if (!layout.empty() && int64_t(layout.count(',')) + 1 != own)
      return op.emitOpError("needs a term for each of the ")
             << own << " inputs of '" << kCodeNames[number] << "', but has \""
             << layout << '"';
    inputs += own;
  }
  if (inputs != op.getCodeInputs().size())
    return op.emitOpError("has ")
           << op.getCodeInputs().size() << " inputs for scalar code that takes "
           << inputs;
  return success();
}

static LogicalResult verifyLetters(const AttentionClauses &clauses,
                                   StringRef layout, StringRef along) {
  Operation *op = clauses.op;
  const AttentionLetters &letters = clauses.letters;
  const std::string &q = clauses.query.term, &k = clauses.key.term,
                    &v = clauses.value.term, &o = clauses.result;
  std::string named = {letters.sequence, letters.page};
  const std::pair<std::array<std::string, 3>, StringRef> singles[] = {
      {{q, k, v + o}, "the query and the key"},
      {{k, v, q + o}, "the key and the value"},
      {{v, o, q + k}, "the value and the result"}};
  for (const auto &[terms, where] : singles)
    if (size_t count = getOtherLetters(getCommonLetters(terms[0], terms[1]),
                                       terms[2] + named)
                           .size();
        count != 1)
      return op->emitOpError("one letter must be in ")
             << where << " alone, but \"" << layout << "\" has " << count;
  if (!letters.query && !along.empty())
    return op->emitOpError("the letter of 'along' must be in the query and the "
                           "result alone, but is '")
           << along << "'";
  if (!letters.query)
    return op->emitOpError(
               "a letter must be in the query and the result alone, but \"")
           << layout << "\" has none";
  std::string stray =
      getOtherLetters(q + k + v + o, letters.getScores() + letters.head +
                                         letters.value + letters.page);
  if (has(q, letters.sequence) != has(o, letters.sequence) ||
      has(k, letters.sequence) != has(v, letters.sequence))
    stray += letters.sequence;
  if (!stray.empty())
    return op->emitOpError("'")
           << Twine(stray[0])
           << "' must be in all four terms, or in the query "
              "and the result alone";
  return success();
}

static LogicalResult verifySequences(const AttentionClauses &clauses) {
  Operation *op = clauses.op;
  auto [page, sequence] =
      std::pair(clauses.letters.page, clauses.letters.sequence);
  bool hasLists = clauses.queries.offsets || clauses.queries.lengths ||
                  clauses.keys.offsets || clauses.keys.lengths ||
                  clauses.pages.value;
  if (hasLists != (sequence != 0))
    return op->emitOpError(
        "needs 'sequences' together with offsets, lengths or "
        "pages, but has only one of the two");
  if (sequence && !has(clauses.query.term, sequence) &&
      !clauses.queries.offsets)
    return op->emitOpError("needs 'query_offsets', since the query lacks the "
                           "sequences' letter '")
           << Twine(sequence) << "'";
  if (!clauses.pages.value && clauses.pages.term.empty())
    return success();
  if (!clauses.pages.value ||
      clauses.pages.term != std::string{sequence, page} ||
      !has(clauses.key.term, page) || !has(clauses.value.term, page) ||
      has(clauses.query.term + clauses.result, page) ||
      has(clauses.key.term, sequence))
    return op->emitOpError(
               "the term of 'pages' must be the sequences' letter, which the "
               "key "
               "then lacks, and one of the key and the value alone, but is '")
           << clauses.pages.term << "'";
  return success();
}

static LogicalResult verifyTerm(Operation *op, const Twine &name,
                                const Input &input, StringRef allowed) {
  if (getCommonLetters(getDistinctLetters(input.term),
                       input.value ? allowed : "") != input.term)
    return op->emitOpError() << name << " must have letters among '" << allowed
                             << "', each once, but has '" << input.term << "'";
  return success();
}

static LogicalResult verifyCode(const AttentionClauses &clauses) {
  Operation *op = clauses.op;
  Builder b(op);
  std::string scores = clauses.letters.getScores();
  for (auto [name, code] :
       llvm::zip_equal(kCodeNames, std::array{&clauses.score, &clauses.mask,
                                              &clauses.dropout})) {
    if (!code->body)
      continue;
    SmallVector<Type> types(code == &clauses.score, b.getF32Type());
    for (const Input &input : code->inputs) {
      if (failed(verifyTerm(op, "an input of '" + name + "'", input, scores)))
        return failure();
      types.push_back(input.value.getType());
    }
    Type result = code == &clauses.mask ? Type(b.getI1Type()) : b.getF32Type();
    if (failed(verifyScalarBody(op, types, result, *code->body)))
      return failure();
    SmallVector<Value> values(code->body->getArguments());
    for (Operation &inner : *code->body)
      llvm::append_range(values, inner.getResults());
    for (Value value : values)
      if (Type type = value.getType();
          !type.isIndex() && (!isSupportedElementType(type) ||
                              isStorageOnly(type) || type.isInteger(4)))
        return emitError(value.getLoc(),
                         "attention's scalar code takes an index or "
                         "a type that kernels can store, but has ")
               << type;
    for (IndexOp index : code->body->getOps<IndexOp>())
      if (index.getLetters().size() != 1 || !has(scores, index.getLetters()[0]))
        return index.emitOpError("needs one of the letters '")
               << scores << "' in attention, but has '" << index.getLetters()
               << "'";
  }
  return success();
}

/// Checks the ranks and the extents of all operands, and of `others`.
static LogicalResult verifyShapes(const AttentionClauses &clauses,
                                  SmallVector<Input> others) {
  auto verify = [&](ArrayRef<Input> tensors, StringRef exempt) {
    SmallVector<std::string> terms;
    SmallVector<Type> types;
    for (const Input &tensor : tensors) {
      if (!tensor.value)
        continue;
      terms.push_back(tensor.term);
      types.push_back(tensor.value.getType());
    }
    return succeeded(verifyRanks(clauses.op, terms, types)) &&
           succeeded(verifyExtents(clauses.op, terms, types, exempt));
  };
  const AttentionLetters &letters = clauses.letters;
  others.insert(others.begin(), {clauses.query, clauses.key, clauses.value});
  if (!verify(others, {&letters.page, 1}) ||
      !verify({clauses.key, clauses.value}, ""))
    return failure();
  others.append(clauses.getOtherInputs());
  others.append({clauses.pages,
                 {clauses.queries.lengths, {letters.sequence}},
                 {clauses.keys.lengths, {letters.sequence}}});
  return success(verify(others, clauses.getUnmatchedLetters() + letters.page));
}

template <typename OpTy>
static LogicalResult verifyClauses(OpTy op, const AttentionClauses &clauses) {
  if (failed(
          verifyLetters(clauses, op.getLayout(), op.getAlong().value_or(""))) ||
      failed(verifySequences(clauses)))
    return failure();
  SmallVector<Type> types = {op.getQuery().getType(), op.getKey().getType(),
                             op.getValue().getType()};
  SmallVector<Type> wide;
  for (Type type : types)
    if (!isFloat8(getElementTypeOrSelf(type)))
      wide.push_back(getElementTypeOrSelf(type));
  if (!llvm::all_equal(wide))
    return op.emitOpError("query, key and value must have one element type, or "
                          "else be 8-bit floats, but are ")
           << ArrayRef(types);
  const AttentionLetters &letters = clauses.letters;
  std::string scores = letters.getScores();
  if (failed(verifyTerm(op, "the bias", clauses.bias, scores)) ||
      failed(verifyTerm(
          op, "the sink", clauses.sink,
          getCommonLetters(StringRef(scores).drop_back(2), clauses.result))))
    return failure();
  if (ScheduleAttr schedule = clauses.schedule;
      schedule && (schedule.getGrid() == GridKind::StreamK ||
                   llvm::product_of(schedule.getCluster()) != 1))
    return op.emitOpError(
        "cannot have a schedule with 'grid = stream_k' or a cluster");
  return verifyCode(clauses);
}

LogicalResult AttentionOp::verifyRegions() {
  if (failed(verifyStructure(*this, getResult().getType())))
    return failure();
  AttentionClauses clauses(*this);
  if (clauses.schedule && clauses.schedule.getAtomics())
    return emitOpError("cannot have a schedule with atomics; its gradient can");
  return success(
      succeeded(verifyClauses(*this, clauses)) &&
      succeeded(verifyShapes(clauses, {{getResult(), clauses.result},
                                       {getLse(), clauses.getRowTerm()}})));
}

LogicalResult AttentionBwdOp::verifyRegions() {
  if (failed(verifyStructure(*this, getOutput().getType())))
    return failure();
  AttentionClauses clauses(*this);
  if (failed(verifyClauses(*this, clauses)))
    return failure();
  const AttentionLetters &letters = clauses.letters;
  if (clauses.schedule && clauses.schedule.getSplitK().value_or(1) != 1)
    return emitOpError("cannot have a schedule that splits the keys");
  if (letters.sequence && !has(clauses.key.term, letters.sequence) &&
      !clauses.keys.offsets && !clauses.pages.value)
    return emitOpError("needs keys that each belong to one sequence: give the "
                       "key the letter '")
           << Twine(letters.sequence) << "', offsets or pages";
  if (getBiasGradient() &&
      clauses.bias.term.size() != letters.getScores().size())
    return emitOpError("gives the gradient of a bias only if that has all of "
                       "the letters '")
           << letters.getScores() << "'";
  if (Block *score = clauses.score.body)
    if (Operation *op = findUndifferentiable(*score))
      return op->emitOpError(
          "has no derivative, but the score passes through it");
  return verifyShapes(clauses, {{getOutput(), clauses.result},
                                {getLse(), clauses.getRowTerm()},
                                {getOutputGradient(), clauses.result},
                                {getQueryGradient(), clauses.query.term},
                                {getKeyGradient(), clauses.key.term},
                                {getValueGradient(), clauses.value.term}});
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

static ParseResult
parseTermAndTensor(OpAsmParser &parser, StringAttr &term,
                   std::optional<OpAsmParser::UnresolvedOperand> &tensor,
                   Type &type) {
  return failure(
      parser.parseLParen() ||
      parser.parseAttribute(term, parser.getBuilder().getNoneType()) ||
      parser.parseComma() || parser.parseOperand(tensor.emplace()) ||
      parser.parseColonType(type) || parser.parseRParen());
}

static void printTermAndTensor(OpAsmPrinter &printer, Operation *,
                               StringAttr term, Value tensor, Type type) {
  printer << "(\"" << (term ? term.getValue() : "") << "\", " << tensor << " : "
          << type << ')';
}

/// Parses `score("terms", %inputs : types) {...}`, and then `mask` and
/// `dropout`. Each is optional, and so are its terms and its inputs.
static ParseResult
parseCode(OpAsmParser &parser, ArrayAttr &layouts,
          SmallVectorImpl<OpAsmParser::UnresolvedOperand> &inputs,
          SmallVectorImpl<Type> &types,
          SmallVectorImpl<std::unique_ptr<Region>> &regions) {
  std::array<std::string, std::size(kCodeNames)> terms;
  for (auto [name, own] : llvm::zip_equal(kCodeNames, terms)) {
    Region &region = *regions.emplace_back(std::make_unique<Region>());
    if (parser.parseOptionalKeyword(name))
      continue;
    SMLoc location = parser.getCurrentLocation();
    size_t before = inputs.size();
    if (succeeded(parser.parseOptionalLParen()) &&
        ((succeeded(parser.parseOptionalString(&own)) && parser.parseComma()) ||
         parser.parseOperandList(inputs) || parser.parseColonTypeList(types) ||
         parser.parseRParen()))
      return failure();
    if (parser.parseRegion(region))
      return failure();
    size_t arguments = inputs.size() - before + (name == kCodeNames[0]);
    if (region.empty() || region.getNumArguments() != arguments)
      return parser.emitError(location, "'")
             << name << "' needs scalar code with " << arguments
             << " arguments";
  }
  if (StringRef late; succeeded(parser.parseOptionalKeyword(
          &late, {kCodeNames[0], kCodeNames[1], kCodeNames[2]})))
    return parser.emitError(parser.getNameLoc(),
                            "takes 'score', 'mask' and 'dropout' once each, "
                            "and in that order");
  if (llvm::all_of(regions, [](auto &region) { return region->empty(); }))
    regions.clear();
  else
    layouts =
        parser.getBuilder().getStrArrayAttr({terms[0], terms[1], terms[2]});
  return success();
}

static void printCode(OpAsmPrinter &printer, Operation *, ArrayAttr layouts,
                      OperandRange inputs, TypeRange,
                      MutableArrayRef<Region> regions) {
  for (auto [number, region] : llvm::enumerate(regions)) {
    if (region.empty())
      continue;
    printer << ' ' << kCodeNames[number];
    OperandRange own =
        inputs.take_front(region.getNumArguments() - (number == 0));
    inputs = inputs.drop_front(own.size());
    if (!own.empty()) {
      printer << '(';
      if (!cast<StringAttr>(layouts[number]).empty())
        printer << layouts[number] << ", ";
      printer << own << " : " << own.getTypes() << ')';
    }
    printer << ' ';
    printer.printRegion(region);
  }
}

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Attention.cpp.inc"
