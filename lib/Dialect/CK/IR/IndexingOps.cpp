//===- IndexingOps.cpp - Ops that move and order elements -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Indexing.h"

#include "Verification.h"
#include "Windows.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;

/// Parses the layout of `op`, and checks its ranks and its static extents.
static FailureOr<Terms> verifyLayout(Operation *op, StringRef layout) {
  if (failed(verifyTerms(op, layout, op->getOperandTypes())))
    return failure();
  Terms terms = *Terms::parse(layout);
  SmallVector<std::string> all = terms.operands;
  all.append(terms.results);
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (failed(verifyExtents(op, all, types)))
    return failure();
  return terms;
}

//===----------------------------------------------------------------------===//
// GatherOp and ScatterOp
//===----------------------------------------------------------------------===//

/// Checks that there is one of `indices` for each `indexed` letter, and that
/// they vary only along `points`, the term of `owner`.
static LogicalResult verifyIndices(Operation *op, ArrayRef<std::string> indices,
                                   StringRef indexed, StringRef points,
                                   StringRef owner) {
  if (indices.size() != indexed.size() || indices.empty())
    return op->emitOpError("needs an index for each letter that is not in ")
           << owner << ", and at least one, but has " << indices.size()
           << " for '" << indexed << "'";
  for (StringRef term : indices)
    if (!getOtherLetters(term, points).empty())
      return op->emitOpError("an index must have letters of ")
             << owner << ", '" << points << "', but has '" << term << "'";
  return success();
}

std::string GatherOp::getIndexedLetters() {
  Terms terms = *Terms::parse(getLayout());
  return getOtherLetters(terms.operands[0], terms.results[0]);
}

LogicalResult GatherOp::verify() {
  FailureOr<Terms> terms = verifyLayout(*this, getLayout());
  if (failed(terms))
    return failure();
  std::string read = llvm::join(terms->operands, "");
  for (auto [letter, extent] :
       llvm::zip_equal(terms->results[0], getType().getShape()))
    if (ShapedType::isDynamic(extent) && !llvm::is_contained(read, letter))
      return emitOpError("extent of '")
             << Twine(letter) << "' must be static, as no operand has it";
  return verifyIndices(*this, ArrayRef(terms->operands).drop_front(),
                       getIndexedLetters(), terms->results[0], "the result");
}

std::string ScatterOp::getIndexedLetters() {
  Terms terms = *Terms::parse(getLayout());
  return getOtherLetters(terms.operands[0], terms.operands[1]);
}

LogicalResult ScatterOp::verify() {
  FailureOr<Terms> terms = verifyLayout(*this, getLayout());
  if (failed(terms))
    return failure();
  if (terms->results[0] != terms->operands[0])
    return emitOpError("the result must have the destination's term '")
           << terms->operands[0] << "', but has '" << terms->results[0] << "'";
  return verifyIndices(*this, ArrayRef(terms->operands).drop_front(2),
                       getIndexedLetters(), terms->operands[1], "the updates");
}

//===----------------------------------------------------------------------===//
// ScanOp, TopKOp and GroupOp
//===----------------------------------------------------------------------===//

Type ScanOp::getComputeType() {
  Builder b(getContext());
  Type from = getElementTypeOrSelf(getInput()), to = getType().getElementType();
  if (from.isFloat())
    return from.isF64() || to.isF64() ? b.getF64Type() : b.getF32Type();
  // A float result must not wrap.
  if (getKind() == FoldKind::Sum && to.isFloat() && from.isInteger(64))
    return b.getF64Type();
  bool isWide = from.isInteger(64) || to.isInteger(64) || to.isFloat();
  return b.getIntegerType(isWide ? 64 : 32);
}

LogicalResult ScanOp::verify() {
  FailureOr<Terms> terms = verifyLayout(*this, getLayout());
  if (failed(terms))
    return failure();
  if (getKind() > FoldKind::Min)
    return emitOpError("takes the 'sum', 'max' or 'min', but has '")
           << stringifyEnum(getKind()) << "'";
  StringRef term = terms->operands[0];
  if (!std::ranges::is_permutation(term, terms->results[0]))
    return emitOpError("the result must have the letters '")
           << term << "' in any order, but has '" << terms->results[0] << "'";
  if (getOver().size() != 1 || !term.contains(getOver()))
    return emitOpError("must be over one letter of '")
           << term << "', but is over '" << getOver() << "'";
  Type from = getElementTypeOrSelf(getInput()), to = getType().getElementType();
  if (from.isFloat() && to.isInteger())
    return emitOpError("does not convert ") << from << " to " << to;
  return success();
}

std::pair<char, char> TopKOp::getRankedLetters() {
  Terms terms = *Terms::parse(getLayout());
  return {getOtherLetters(terms.operands[0], terms.results[0])[0],
          getOtherLetters(terms.results[0], terms.operands[0])[0]};
}

LogicalResult TopKOp::verify() {
  FailureOr<Terms> terms = verifyLayout(*this, getLayout());
  if (failed(terms))
    return failure();
  StringRef input = terms->operands[0], values = terms->results[0];
  if (input.size() != values.size() ||
      getOtherLetters(input, values).size() != 1 ||
      !std::ranges::is_permutation(values, terms->results[1]))
    return emitOpError("both results must have the operand's letters, with one "
                       "of their own in place of one, but the layout is \"")
           << getLayout() << '"';
  auto [searched, rank] = getRankedLetters();
  int64_t length = getInput().getType().getDimSize(input.find(searched));
  for (auto [term, type] : llvm::zip_equal(terms->results, getResultTypes())) {
    int64_t k = getShapeOrEmpty(type)[term.find(rank)];
    if (ShapedType::isDynamic(k))
      return emitOpError("extent of '") << Twine(rank) << "' must be static";
    if (ShapedType::isStatic(length) && k > length)
      return emitOpError("cannot take ")
             << k << " of " << length << " elements";
  }
  return success();
}

LogicalResult GroupOp::verify() {
  if (!getSizes().getType().hasStaticShape())
    return emitOpError("needs a static number of sizes");
  return verifyExtents(
      *this, SmallVector<std::string>(3, "n"),
      {getKeys().getType(), getOrder().getType(), getPlaces().getType()});
}

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Indexing.cpp.inc"
