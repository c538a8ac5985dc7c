//===- NamedReductions.cpp - Shorthands of ck.reduce ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "Verification.h"
#include "Windows.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;

/// Checks the layout of `op`, and that it has one of the given numbers of
/// operands and of results, which `signature` says in words.
template <typename OpTy>
static LogicalResult verifyCounts(OpTy op, ArrayRef<size_t> inputs,
                                  ArrayRef<size_t> results,
                                  StringRef signature) {
  if (!llvm::is_contained(inputs, op.getInputs().size()) ||
      !llvm::is_contained(results, op->getNumResults()))
    return op.emitOpError("must map ")
           << signature << ", but has " << op.getInputs().size()
           << " operands and " << op->getNumResults() << " results";
  return verifyTerms(op, op.getLayout(), op.getInputs().getTypes());
}

/// Checks that `term`, which belongs to `name`, is `letters` in some order.
static LogicalResult verifyTerm(Operation *op, StringRef name, StringRef term,
                                StringRef letters) {
  if (std::ranges::is_permutation(term, letters))
    return success();
  return op->emitOpError("the term of ")
         << name << " must have the letters '" << letters
         << "' in any order, but is '" << term << "'";
}

/// Checks that no term has a letter that the first operand's lacks.
static LogicalResult verifyNoNewLetters(Operation *op, const Terms &terms) {
  std::string added = getOtherLetters(terms.str(), terms.operands[0] + ",->");
  if (added.empty())
    return success();
  return op->emitOpError("the first operand must have every letter, but '")
         << terms.operands[0] << "' lacks '" << Twine(added[0]) << "'";
}

static LogicalResult verifyFloats(Operation *op, TypeRange types) {
  for (Type type : types)
    if (!getElementTypeOrSelf(type).isFloat())
      return op->emitOpError("needs floats, but has ") << type;
  return success();
}

static LogicalResult verifyPositions(Operation *op, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger(32) || element.isInteger(64))
    return success();
  return op->emitOpError("positions must be i32 or i64, but are ") << type;
}

/// Checks that the first operand converts to the first result.
static LogicalResult verifyConversion(Operation *op) {
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  if ((from.isFloat() && to.isInteger()) || to.isInteger(1))
    return op->emitOpError("does not convert ") << from << " to " << to;
  return success();
}

//===----------------------------------------------------------------------===//
// Along whole axes
//===----------------------------------------------------------------------===//

/// The letters of an op that is over all that its first result lacks.
static ReductionLetters getImpliedLetters(StringRef layout) {
  Terms terms = *Terms::parse(layout);
  return {terms, getOtherLetters(terms.operands[0], terms.results[0]), {}};
}

ReductionLetters AggregateOp::getLetters() {
  return getImpliedLetters(getLayout());
}

ReductionLetters NormBwdWeightOp::getLetters() {
  return getImpliedLetters(getLayout());
}

ReductionLetters SoftmaxOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(), {}};
}

ReductionLetters NormOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(), {}};
}

ReductionLetters RmsNormOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(), {}};
}

ReductionLetters QuantizeOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(), {}};
}

ReductionLetters NormBwdDataOp::getLetters() {
  return {*Terms::parse(getLayout()), getOver().str(), {}};
}

template <typename OpTy>
static LogicalResult verifyAxisReduction(OpTy op, ArrayRef<size_t> inputs,
                                         ArrayRef<size_t> results,
                                         StringRef signature) {
  return success(succeeded(verifyCounts(op, inputs, results, signature)) &&
                 succeeded(verifyNoNewLetters(op, op.getLetters())) &&
                 succeeded(verifyReduction(op, op.getLetters(),
                                           op.getInputs().getTypes())));
}

/// Checks an op on floats whose first result is shaped like its first operand.
template <typename OpTy>
static LogicalResult verifyRescaling(OpTy op, ArrayRef<size_t> inputs,
                                     ArrayRef<size_t> results,
                                     StringRef signature) {
  if (failed(verifyAxisReduction(op, inputs, results, signature)) ||
      failed(verifyFloats(op, op.getResultTypes())))
    return failure();
  ReductionLetters letters = op.getLetters();
  return verifyTerm(op, "the result", letters.results[0], letters.operands[0]);
}

static LogicalResult verifyStatistics(Operation *op,
                                      ArrayRef<std::string> terms,
                                      StringRef letters) {
  for (StringRef term : terms)
    if (failed(verifyTerm(op, "a statistic", term, letters)))
      return failure();
  return success();
}

LogicalResult AggregateOp::verify() {
  if (failed(verifyAxisReduction(*this, {1}, {1}, "one tensor to one")))
    return failure();
  if (getKind() == AggregateKind::ArgMax || getKind() == AggregateKind::ArgMin)
    return verifyPositions(*this, getType(0));
  if (getKind() == AggregateKind::Mean)
    return verifyFloats(*this, getResultTypes());
  return verifyConversion(*this);
}

LogicalResult SoftmaxOp::verify() {
  return verifyRescaling(*this, {1}, {1}, "one tensor to one");
}

template <typename OpTy>
static LogicalResult verifyNorm(OpTy op, ArrayRef<size_t> inputs,
                                ArrayRef<size_t> results, StringRef signature) {
  if (failed(verifyRescaling(op, inputs, results, signature)))
    return failure();
  if (op.getEpsilon().isNegative() || !op.getEpsilon().isFinite())
    return op.emitOpError("'epsilon' must be finite and not negative, but is ")
           << op.getEpsilon().convertToDouble();
  ReductionLetters letters = op.getLetters();
  return verifyStatistics(op, ArrayRef(letters.results).drop_front(),
                          letters.getKept());
}

LogicalResult NormOp::verify() {
  return verifyNorm(*this, {1, 2, 3}, {1, 3},
                    "x[, gamma[, beta]] to y[, mean, inverse deviation]");
}

LogicalResult RmsNormOp::verify() {
  return verifyNorm(*this, {1, 2}, {1, 2}, "x[, gamma] to y[, inverse root]");
}

LogicalResult QuantizeOp::verify() {
  if (failed(verifyAxisReduction(*this, {1}, {2}, "x to values, scales")))
    return failure();
  Type values = getElementTypeOrSelf(getType(0)),
       scales = getElementTypeOrSelf(getType(1));
  if (!(values.isSignlessInteger(8) || values.isFloat(8)) || !scales.isF32())
    return emitOpError("gives i8 or 8-bit floats with scales of f32, but has ")
           << values << " and " << scales;
  ReductionLetters letters = getLetters();
  return success(succeeded(verifyTerm(*this, "the values", letters.results[0],
                                      letters.operands[0])) &&
                 succeeded(verifyTerm(*this, "the scales", letters.results[1],
                                      letters.getKept())));
}

LogicalResult NormBwdDataOp::verify() {
  if (failed(verifyRescaling(*this, {4, 5}, {1},
                             "dy, x, mean, inverse deviation[, gamma] to dx")))
    return failure();
  ReductionLetters letters = getLetters();
  if (failed(verifyTerm(*this, "x", letters.operands[1], letters.operands[0])))
    return failure();
  return verifyStatistics(*this, ArrayRef(letters.operands).slice(2, 2),
                          letters.getKept());
}

LogicalResult NormBwdWeightOp::verify() {
  if (failed(verifyAxisReduction(
          *this, {4}, {2},
          "dy, x, mean, inverse deviation to dgamma, dbeta")) ||
      failed(verifyFloats(*this, getResultTypes())))
    return failure();
  ReductionLetters letters = getLetters();
  if (failed(verifyTerm(*this, "x", letters.operands[1], letters.operands[0])))
    return failure();
  return verifyTerm(*this, "dbeta", letters.results[1], letters.results[0]);
}

//===----------------------------------------------------------------------===//
// Along windows
//===----------------------------------------------------------------------===//

static StringRef getSpatialLetters(StringRef layout) {
  return layout.contains('d') ? "dhw" : layout.contains('h') ? "hw" : "w";
}

/// Gives the image letters of its own, the capitals of the output's.
static ReductionLetters getWindowedLetters(StringRef layout, bool isGradient) {
  ReductionLetters letters = {*Terms::parse(layout), "", {}};
  StringRef spatial = getSpatialLetters(layout);
  for (auto [output, tap] :
       llvm::zip_equal(spatial, StringRef("zyx").take_back(spatial.size()))) {
    char image = llvm::toUpper(output);
    letters.windows.push_back({image, output, tap});
    for (std::string &term : isGradient ? letters.results : letters.operands)
      llvm::replace(term, output, image);
  }
  letters.over = letters.getTaps();
  return letters;
}

ReductionLetters PoolOp::getLetters() {
  return getWindowedLetters(getLayout(), false);
}

ReductionLetters PoolBwdOp::getLetters() {
  return getWindowedLetters(getLayout(), true);
}

ReductionLetters Im2ColOp::getLetters() {
  ReductionLetters letters = getWindowedLetters(getLayout(), false);
  letters.over.clear();
  return letters;
}

ReductionLetters Col2ImOp::getLetters() {
  return getWindowedLetters(getLayout(), true);
}

/// Checks that all terms have the same letters, the spatial ones among them,
/// except that the one at `columns` has the taps too.
template <typename OpTy>
static LogicalResult verifyWindowed(OpTy op,
                                    std::optional<size_t> columns = {}) {
  Terms terms = *Terms::parse(op.getLayout());
  StringRef spatial = getSpatialLetters(op.getLayout());
  std::string taps = StringRef("zyx").take_back(spatial.size()).str();
  std::string image = getDistinctLetters(
      getOtherLetters(terms.operands[0], taps + spatial.upper()) +
      spatial.str());
  for (auto [position, term] : llvm::enumerate(
           llvm::concat<std::string>(terms.operands, terms.results)))
    if (position == columns
            ? failed(verifyTerm(op, "the columns", term, image + taps))
            : failed(verifyTerm(op, "an image", term, image)))
      return failure();
  if (failed(verifyConversion(op)))
    return failure();
  return verifyReduction(op, op.getLetters(), op.getInputs().getTypes(),
                         op.getMixedWindow(), getConvClauses(op));
}

LogicalResult PoolOp::verify() {
  if (getKind() != PoolKind::Max)
    return success(
        succeeded(verifyCounts(*this, {1}, {1}, "one tensor to one")) &&
        succeeded(verifyFloats(*this, getResultTypes())) &&
        succeeded(verifyWindowed(*this)));
  if (failed(verifyCounts(*this, {1}, {1, 2}, "x to y[, positions]")) ||
      (getNumResults() == 2 && failed(verifyPositions(*this, getType(1)))))
    return failure();
  return verifyWindowed(*this);
}

LogicalResult PoolBwdOp::verify() {
  if (getKind() == PoolKind::Max
          ? failed(verifyCounts(*this, {2}, {1}, "dy, positions to dx")) ||
                failed(verifyPositions(*this, getInputs()[1].getType()))
          : failed(verifyCounts(*this, {1}, {1}, "dy to dx")) ||
                failed(verifyFloats(*this, getResultTypes())))
    return failure();
  return verifyWindowed(*this);
}

LogicalResult Im2ColOp::verify() {
  if (failed(verifyCounts(*this, {1}, {1}, "one tensor to one")))
    return failure();
  return verifyWindowed(*this, 1);
}

LogicalResult Col2ImOp::verify() {
  if (failed(verifyCounts(*this, {1}, {1}, "one tensor to one")))
    return failure();
  return verifyWindowed(*this, 0);
}
