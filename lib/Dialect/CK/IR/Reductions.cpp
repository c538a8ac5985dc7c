//===- Reductions.cpp - ck.reduce and the ops of its body -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/IR/Attention.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Verification.h"
#include "Windows.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// Letters
//===----------------------------------------------------------------------===//

/// The letter at `position` of each window.
static std::string getColumn(ArrayRef<std::string> windows, unsigned position) {
  std::string letters;
  for (StringRef window : windows)
    letters += window[position];
  return letters;
}

bool ReductionLetters::isGradient() const {
  return !windows.empty() && llvm::is_contained(results[0], windows[0][0]);
}

std::string ReductionLetters::getDerived() const {
  return getColumn(windows, isGradient() ? 1 : 0);
}

std::string ReductionLetters::getTaps() const { return getColumn(windows, 2); }

std::string ReductionLetters::getKept() const {
  return getOtherLetters(results[0], over);
}

bool ReductionLetters::varies(StringRef term) const {
  std::string varying = over;
  for (auto [derived, window] : llvm::zip_equal(getDerived(), windows))
    if (!getCommonLetters(window, over).empty())
      varying += derived;
  return !getCommonLetters(term, varying).empty();
}

LogicalResult ck::verifyTerms(Operation *op, StringRef layout,
                              TypeRange inputs) {
  FailureOr<Terms> terms =
      Terms::parse(layout, [&] { return op->emitOpError(); });
  if (failed(terms))
    return failure();
  const std::tuple<StringRef, ArrayRef<std::string>, TypeRange> sides[] = {
      {"operand", terms->operands, inputs},
      {"result", terms->results, op->getResultTypes()}};
  for (auto [name, side, types] : sides) {
    if (side.size() != types.size())
      return op->emitOpError("layout \"")
             << layout << "\" must have a term per " << name << ", but has "
             << side.size() << " for " << types.size();
    if (failed(verifyRanks(op, side, types)))
      return failure();
  }
  return success();
}

static LogicalResult verifyWindowLetters(Operation *op,
                                         const ReductionLetters &letters) {
  std::string all = llvm::join(letters.windows, "");
  if (!llvm::all_of(letters.windows,
                    [](StringRef w) { return w.size() == 3; }) ||
      !llvm::all_of(all, llvm::isAlpha) || getDistinctLetters(all) != all)
    return op->emitOpError("'windows' must have three letters of their own per "
                           "spatial axis, but is \"")
           << llvm::join(letters.windows, ",") << "\"";
  bool isGradient = letters.isGradient();
  std::string read = llvm::join(letters.operands, "");
  std::string written = llvm::join(letters.results, "");
  for (auto [derived, window] :
       llvm::zip_equal(letters.getDerived(), letters.windows)) {
    char stated = window[isGradient ? 0 : 1];
    if (!llvm::is_contained(read, derived) ||
        llvm::is_contained(written + letters.over, derived) ||
        !llvm::is_contained(letters.getKept(), stated))
      return op->emitOpError("must read '")
             << Twine(derived) << "' and write '" << Twine(stated)
             << "', and be over neither";
  }
  if (isGradient &&
      (!getOtherLetters(letters.getTaps(), letters.over).empty() ||
       !getCommonLetters(written, letters.over).empty()))
    return op->emitOpError("a gradient must be over the taps '")
           << letters.getTaps() << "', and no result may have an 'over' letter";
  return success();
}

static LogicalResult verifyLetters(Operation *op,
                                   const ReductionLetters &letters) {
  std::string read = llvm::join(letters.operands, "") + letters.getTaps();
  if (getDistinctLetters(letters.over) != letters.over ||
      !getOtherLetters(letters.over, read).empty())
    return op->emitOpError("'over' must have letters of the operands or taps, "
                           "each once, but is \"")
           << letters.over << "\"";
  std::string kept = getOtherLetters(
      getDistinctLetters(read + llvm::join(letters.results, "")),
      letters.over + letters.getDerived());
  for (StringRef term : letters.results) {
    if (std::string lost = getOtherLetters(kept, term); !lost.empty())
      return op->emitOpError("each result must have every letter that is not "
                             "reduced, but '")
             << term << "' lacks '" << lost << "'";
    if (term.size() != kept.size() &&
        term.size() != kept.size() + letters.over.size())
      return op->emitOpError("each result must have all or none of '")
             << letters.over << "', but one is '" << term << "'";
  }
  return success();
}

LogicalResult ck::verifyReduction(Operation *op,
                                  const ReductionLetters &letters,
                                  TypeRange inputs,
                                  ArrayRef<OpFoldResult> window,
                                  const ConvGeometry &clauses) {
  size_t rank = letters.windows.size();
  if (failed(verifyWindowLetters(op, letters)) ||
      failed(verifyLetters(op, letters)) ||
      failed(verifyClauses(op, clauses, rank, window)))
    return failure();
  if (window.size() != rank)
    return op->emitOpError("needs 'window', the extents of the taps");

  // The window takes part as one more tensor.
  SmallVector<std::string> terms = letters.operands;
  SmallVector<Type> types(inputs);
  llvm::append_range(terms, letters.results);
  llvm::append_range(types, op->getResultTypes());
  terms.push_back(letters.getTaps());
  types.push_back(RankedTensorType::get(
      llvm::map_to_vector(window,
                          [](OpFoldResult taps) {
                            return getLiteral(taps).value_or(
                                ShapedType::kDynamic);
                          }),
      IndexType::get(op->getContext())));
  if (failed(verifyExtents(op, terms, types)))
    return failure();
  llvm::SmallDenseMap<char, int64_t> extents;
  for (auto [term, type] : llvm::zip_equal(terms, types))
    for (auto [letter, extent] : llvm::zip_equal(term, getShapeOrEmpty(type)))
      if (ShapedType::isStatic(extent) || !extents.contains(letter))
        extents[letter] = extent;

  std::string read = llvm::join(letters.operands, "");
  for (char letter : getOtherLetters(letters.getKept(),
                                     read + llvm::join(letters.windows, "")))
    if (ShapedType::isDynamic(extents[letter]))
      return op->emitOpError("extent of '")
             << Twine(letter) << "' must be static, as no operand has it";

  ConvGeometry geometry = fillDefaults(clauses, rank, op->getContext());
  for (auto [axis, names] : llvm::enumerate(letters.windows)) {
    char stated = names[letters.isGradient() ? 0 : 1];
    bool isImplied = !letters.isGradient() || llvm::is_contained(read, stated);
    if (failed(verifyResultExtent(op, geometry, axis, stated, isImplied,
                                  extents[stated])) ||
        failed(verifyWindowCount(op, geometry, axis, names[0], "window",
                                 extents[names[0]], extents[names[2]],
                                 extents[names[1]])))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

void ReduceOp::build(OpBuilder &builder, OperationState &state,
                     TypeRange resultTypes, const ReductionLetters &letters,
                     ValueRange inputs, ArrayRef<OpFoldResult> window,
                     const ConvGeometry &geometry) {
  struct Clause {
    SmallVector<Value> values;
    DenseI64ArrayAttr numbers;
  };
  auto split = [&](ArrayRef<OpFoldResult> entries) {
    auto [numbers, values] = decomposeMixedValues(entries);
    return Clause{values, entries.empty()
                              ? DenseI64ArrayAttr()
                              : builder.getDenseI64ArrayAttr(numbers)};
  };
  Clause taps = split(window), strides = split(geometry.strides),
         dilations = split(geometry.dilations),
         begin = split(geometry.padBegin), end = split(geometry.padEnd),
         sizes = split(geometry.sizes);
  build(builder, state, resultTypes, letters.str(), letters.over, inputs,
        llvm::join(letters.windows, ","), taps.values, taps.numbers,
        strides.values, strides.numbers, dilations.values, dilations.numbers,
        begin.values, begin.numbers, end.values, end.numbers, sizes.values,
        sizes.numbers);
}

void ReduceOp::createBody(
    OpBuilder &builder,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        buildBody) {
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&getBodyRegion());
  for (Value input : getInputs())
    body->addArgument(getSignlessType(getElementTypeOrSelf(input)), getLoc());
  ImplicitLocOpBuilder b(getLoc(), builder);
  YieldOp::create(b, buildBody(b, body->getArguments()));
}

SmallVector<StringRef> ReduceOp::getWindowLetters() {
  SmallVector<StringRef> windows;
  if (!getWindows().empty())
    for (StringRef window : llvm::split(getWindows(), ','))
      windows.push_back(window.trim());
  return windows;
}

ReductionLetters ReduceOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(),
          llvm::to_vector_of<std::string, 3>(getWindowLetters())};
}

DenseSet<Value>
ReduceOp::getDependents(function_ref<bool(StringRef)> isChosen) {
  DenseSet<Value> dependents;
  for (auto [term, element] :
       llvm::zip_equal(getOperandTerms(), getBody()->getArguments()))
    if (isChosen(term))
      dependents.insert(element);
  for (Operation &op : *getBody()) {
    auto index = dyn_cast<IndexOp>(op);
    if (index ? isChosen(index.getLetters())
              : !isa<FoldOp>(op) &&
                    llvm::any_of(op.getOperands(), [&](Value value) {
                      return dependents.contains(value);
                    }))
      dependents.insert_range(op.getResults());
  }
  return dependents;
}

LogicalResult ReduceOp::verifyRegions() {
  TypeRange inputs = getInputs().getTypes();
  if (failed(verifyTerms(*this, getLayout(), inputs)))
    return failure();
  ReductionLetters letters = getLetters();
  if (failed(verifyReduction(*this, letters, inputs, getMixedWindow(),
                             getConvClauses(*this))) ||
      failed(verifyScalarBody(*this, inputs, getResultTypes(), *getBody())))
    return failure();

  std::string all = letters.getKept() + letters.over + letters.getDerived();
  for (IndexOp index : getBody()->getOps<IndexOp>())
    if (getCommonLetters(getDistinctLetters(index.getLetters()), all) !=
        index.getLetters())
      return index.emitOpError("must have letters among '")
             << all << "', each once, but has '" << index.getLetters() << "'";
  DenseSet<Value> varying =
      getDependents([&](StringRef term) { return letters.varies(term); });
  for (auto [number, term, value] : llvm::enumerate(
           letters.results, getBody()->getTerminator()->getOperands()))
    if (!letters.varies(term) && varying.contains(value))
      return emitOpError("result ")
             << number << " lacks '" << letters.over
             << "', but depends on it other than through 'ck.fold'";
  return success();
}

//===----------------------------------------------------------------------===//
// FoldOp
//===----------------------------------------------------------------------===//

static SmallVector<Type> getFoldedTypes(FoldKind kind, TypeRange values) {
  SmallVector<Type> types(values);
  if (kind == FoldKind::Moments)
    llvm::append_range(types, values);
  return types;
}

void FoldOp::build(OpBuilder &builder, OperationState &state, FoldKind kind,
                   ValueRange values) {
  build(builder, state, getFoldedTypes(kind, values.getTypes()), kind, values);
}

LogicalResult FoldOp::verify() {
  TypeRange types = getValues().getTypes();
  bool hasPosition =
      llvm::is_contained({FoldKind::ArgMax, FoldKind::ArgMin}, getKind());
  bool isMoments = getKind() == FoldKind::Moments;
  if (types.size() != (hasPosition ? 2 : 1) ||
      (hasPosition && !types[1].isInteger()) ||
      (isMoments && !types[0].isFloat()))
    return emitOpError("'") << stringifyEnum(getKind()) << "' takes "
                            << (hasPosition ? "a value and an integer position"
                                : isMoments ? "one float"
                                            : "one value")
                            << ", but has (" << types << ")";
  SmallVector<Type> expected = getFoldedTypes(getKind(), types);
  if (!llvm::equal(getResultTypes(), expected))
    return emitOpError("must give (")
           << expected << "), but gives (" << getResultTypes() << ")";
  return success();
}

//===----------------------------------------------------------------------===//
// What the generated code calls
//===----------------------------------------------------------------------===//

static ParseResult parseFoldResults(OpAsmParser &, FoldKindAttr kind,
                                    ArrayRef<Type> values,
                                    SmallVectorImpl<Type> &results) {
  results = getFoldedTypes(kind.getValue(), values);
  return success();
}

static void printFoldResults(OpAsmPrinter &, Operation *, FoldKindAttr,
                             TypeRange, TypeRange) {}

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Reductions.cpp.inc"
