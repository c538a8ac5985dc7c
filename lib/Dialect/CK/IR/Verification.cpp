//===- Verification.cpp - Rules that several ck ops share -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Verification.h"

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::ck;

/// Says what to write in place of `unknown`, which is no attribute of `op`.
static std::string suggestSpelling(Operation *op, NamedAttribute unknown) {
  constexpr unsigned kMostEdits = 2;
  StringRef name = unknown.getName();
  for (StringRef known : op->getName().getAttributeNames()) {
    bool isClause = known.consume_front("static_");
    if (name.edit_distance_insensitive(known) > kMostEdits)
      continue;
    if (!isClause)
      return ("did you mean '" + known + "'?").str();
    auto numbers = dyn_cast<DenseI64ArrayAttr>(unknown.getValue());
    return llvm::formatv(
        "write the clause `{0} [{1}]` after the operands", known,
        numbers ? llvm::interleaved(numbers.asArrayRef()).str() : "...");
  }
  return "an attribute of your own needs a dialect's prefix, as in 'my." +
         name.str() + "'";
}

LogicalResult ck::detail::verifyOnlyKnownAttributes(Operation *op) {
  for (NamedAttribute attr : op->getDiscardableAttrs()) {
    auto [dialect, rest] = attr.getName().strref().split('.');
    if (dialect.empty() || rest.empty())
      return op->emitOpError("has no attribute '")
             << attr.getName().strref() << "'; " << suggestSpelling(op, attr);
  }
  return success();
}

ArrayRef<int64_t> ck::getShapeOrEmpty(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

static SmallVector<std::string> getAllTerms(const Notation &notation) {
  SmallVector<std::string> terms = llvm::to_vector(notation.operands);
  terms.push_back(notation.result);
  return terms;
}

FailureOr<Notation> ck::verifyNotation(Operation *op, StringRef layout,
                                       TypeRange types) {
  FailureOr<Notation> notation =
      Notation::parse(layout, [&] { return op->emitOpError(); });
  if (failed(notation))
    return failure();
  if (notation->operands.size() != types.size() - 1)
    return op->emitOpError("layout \"")
           << layout << "\" must have a term per operand, but has "
           << notation->operands.size() << " for " << types.size() - 1;
  if (failed(verifyRanks(op, getAllTerms(*notation), types)))
    return failure();
  return notation;
}

LogicalResult ck::verifyRanks(Operation *op, ArrayRef<std::string> terms,
                              TypeRange types) {
  for (auto [term, type] : llvm::zip_equal(terms, types)) {
    size_t rank = getShapeOrEmpty(type).size();
    if (rank > kMaxRank)
      return op->emitOpError("takes tensors of at most ")
             << kMaxRank << " axes, but has one of " << rank;
    if (term.size() != rank)
      return op->emitOpError("term '")
             << term << "' must have a letter per axis, but has " << term.size()
             << " for " << type;
  }
  return success();
}

LogicalResult ck::verifyExtents(Operation *op, const Notation &notation,
                                TypeRange types, StringRef exempt) {
  return verifyExtents(op, getAllTerms(notation), types, exempt);
}

LogicalResult ck::verifyExtents(Operation *op, ArrayRef<std::string> terms,
                                TypeRange types, StringRef exempt) {
  llvm::SmallDenseMap<char, std::pair<int64_t, StringRef>> seen;
  for (auto [term, type] : llvm::zip_equal(terms, types)) {
    for (auto [letter, extent] : llvm::zip_equal(term, getShapeOrEmpty(type))) {
      if (ShapedType::isDynamic(extent) || exempt.contains(letter))
        continue;
      auto [first, firstTerm] =
          seen.try_emplace(letter, extent, term).first->second;
      if (first != extent)
        return op->emitOpError("extents of '")
               << Twine(letter) << "' must match, but are " << first << " in '"
               << firstTerm << "' and " << extent << " in '" << term << "'";
    }
  }
  return success();
}

LogicalResult ck::verifyScalarBody(Operation *op, TypeRange inputs,
                                   TypeRange results, Block &body) {
  auto getScalarType = [](Type type) {
    return getSignlessType(getElementTypeOrSelf(type));
  };
  auto expected = llvm::map_to_vector(inputs, getScalarType);
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return op->emitOpError("body must take (")
           << expected << "), but takes (" << body.getArgumentTypes() << ")";

  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!yield)
    return op->emitOpError("body must end with 'ck.yield'");
  expected = llvm::map_to_vector(results, getScalarType);
  if (!llvm::equal(yield.getOperandTypes(), expected))
    return yield.emitOpError("must yield ")
           << expected << " for " << results << ", but yields "
           << yield.getOperandTypes();

  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  for (Operation &inner : body.without_terminator()) {
    // These check their parents themselves.
    if (isa<FoldOp, IndexOp>(inner))
      continue;
    if (!llvm::is_contained({"arith", "math"},
                            inner.getName().getDialectNamespace()) ||
        !llvm::all_of(inner.getOperandTypes(), isScalar) ||
        !llvm::all_of(inner.getResultTypes(), isScalar))
      return inner.emitOpError("cannot be in the body of '")
             << op->getName() << "', which holds scalar arith and math ops";
  }
  return success();
}

LogicalResult ck::verifyMap(Operation *op, StringRef layout, TypeRange types,
                            Block &body) {
  FailureOr<Notation> notation = verifyNotation(op, layout, types);
  if (failed(notation))
    return failure();
  std::string letters = llvm::join(notation->operands, "");
  for (char letter : letters)
    if (!StringRef(notation->result).contains(letter))
      return op->emitOpError("result must have every letter, but '")
             << notation->result << "' lacks '" << Twine(letter) << "'";
  for (auto [letter, extent] :
       llvm::zip_equal(notation->result, getShapeOrEmpty(types.back())))
    if (ShapedType::isDynamic(extent) && !StringRef(letters).contains(letter))
      return op->emitOpError("extent of '")
             << Twine(letter) << "' must be static, as no operand has it";
  if (failed(verifyExtents(op, *notation, types)))
    return failure();
  return verifyScalarBody(op, types.drop_back(), types.take_back(), body);
}
