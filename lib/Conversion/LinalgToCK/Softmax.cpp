//===- Softmax.cpp - Softmax, by name or spelled out ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "Importer.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

static bool isReal(Type tensor, bool takesF64) {
  Type element = getElementTypeOrSelf(tensor);
  return !cast<RankedTensorType>(tensor).getEncoding() &&
         (element.isF64()
              ? takesF64
              : element.isF32() || element.isF16() || element.isBF16());
}

static Value createSoftmax(Operation *replaced, Value input, size_t axis) {
  std::string term = Notation::getAlphabet(getShapeOf(input).size());
  OpBuilder b(replaced);
  return SoftmaxOp::create(b, replaced->getLoc(), replaced->getResultTypes(),
                           Notation{{term}, term}.str(), term.substr(axis, 1),
                           input)
      .getResult(0);
}

Value ck::importSoftmax(linalg::SoftmaxOp op, bool takesF64) {
  auto type = dyn_cast<RankedTensorType>(op.getInput().getType());
  if (!op.hasPureTensorSemantics() || !type || type.getRank() > kMaxRank ||
      op->getNumResults() != 1 || !isReal(type, takesF64) ||
      !isReal(op.getType(0), takesF64))
    return nullptr;
  return createSoftmax(op, op.getInput(), op.getDimension());
}

namespace {
/// A value that has all axes of the softmax.
struct Element {
  /// In the body of an op that calls those axes `term`.
  Value scalar;
  std::string term;
  /// The tensor that holds it, if one does.
  Value tensor = {};

  /// Looks through widening, and into the maps that make operands.
  Element trace() const;
  template <typename OpTy>
  bool isMadeBy() const {
    return scalar && scalar.getDefiningOp<OpTy>();
  }
  Element getOperand(unsigned number) const {
    return {scalar.getDefiningOp()->getOperand(number), term};
  }
};
} // namespace

/// The operand of a map or a reduction that `scalar` stands for, and its term.
static std::pair<Value, std::string> findOperand(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  Operation *op = scalar.getParentBlock()->getParentOp();
  if (!argument || !isa<MapOp, ReduceOp>(op))
    return {};
  unsigned number = argument.getArgNumber();
  auto map = dyn_cast<MapOp>(op);
  return {op->getOperand(number),
          map ? map.getNotation().operands[number]
              : cast<ReduceOp>(op).getLetters().operands[number]};
}

Element Element::trace() const {
  if (auto cast = scalar.getDefiningOp<arith::ExtFOp>())
    return Element{cast.getIn(), term, tensor}.trace();
  auto [operand, own] = findOperand(scalar);
  if (!operand || own != term)
    return *this;
  auto map = operand.getDefiningOp<MapOp>();
  if (!map)
    return {{}, "", operand};
  return Element{map.getBody()->getTerminator()->getOperand(0),
                 map.getNotation().result, operand}
      .trace();
}

/// Front ends give a statistic an axis of 1, and the import takes it away.
static Value skipUnitAxis(Value tensor) {
  auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
  auto expand = collapse
                    ? collapse.getSrc().getDefiningOp<tensor::ExpandShapeOp>()
                    : nullptr;
  return expand && expand.getReassociation() == collapse.getReassociation()
             ? expand.getSrc()
             : tensor;
}

/// Skips the narrowing of a statistic, and an initial value that changes
/// nothing.
static Value skipInitialValue(Value scalar) {
  if (auto narrowing = scalar.getDefiningOp<arith::TruncFOp>())
    scalar = narrowing.getIn();
  Operation *op = scalar.getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MaximumFOp>(op))
    return scalar;
  Value initial = op->getOperand(1);
  if (auto widening = initial.getDefiningOp<arith::ExtFOp>())
    initial = widening.getIn();
  bool isNeutral = isa<arith::AddFOp>(op)
                       ? matchPattern(initial, m_AnyZeroFloat())
                       : matchPattern(initial, m_NegInfFloat());
  return isNeutral ? op->getOperand(0) : scalar;
}

/// If `statistic` is a fold of that kind along one axis, what it folds and
/// which axis.
static FailureOr<std::pair<Element, size_t>> readFold(const Element &statistic,
                                                      FoldKind kind) {
  auto [operand, own] = findOperand(statistic.scalar);
  std::string missing = getOtherLetters(statistic.term, own);
  if (!operand || missing.size() != 1 ||
      getOtherLetters(statistic.term, missing) != own)
    return failure();
  operand = skipUnitAxis(operand);
  auto reduce = operand.getDefiningOp<ReduceOp>();
  if (!reduce)
    return failure();
  unsigned number = cast<OpResult>(operand).getResultNumber();
  ReductionLetters letters = reduce.getLetters();
  auto fold =
      skipInitialValue(reduce.getBody()->getTerminator()->getOperand(number))
          .getDefiningOp<FoldOp>();
  if (!fold || fold.getKind() != kind || letters.over.size() != 1 ||
      !letters.windows.empty())
    return failure();
  size_t axis = statistic.term.find(missing);
  return std::pair(Element{fold.getValues().front(),
                           letters.results[number].insert(axis, letters.over)}
                       .trace(),
                   axis);
}

Value ck::raiseSoftmax(MapOp map) {
  Element result = {map.getBody()->getTerminator()->getOperand(0),
                    map.getNotation().result};
  if (result.isMadeBy<arith::TruncFOp>())
    result = result.getOperand(0);
  if (!result.isMadeBy<arith::DivFOp>())
    return nullptr;
  Element power = result.getOperand(0).trace();
  auto sum = readFold(result.getOperand(1), FoldKind::Sum);
  if (!power.isMadeBy<math::ExpOp>() || failed(sum) ||
      sum->first.scalar != power.scalar)
    return nullptr;
  Element difference = power.getOperand(0).trace();
  if (!difference.isMadeBy<arith::SubFOp>())
    return nullptr;
  Value x = difference.getOperand(0).trace().tensor;
  auto maximum = readFold(difference.getOperand(1), FoldKind::Max);
  // `ck.softmax` computes in f64 only for the sake of its own types.
  bool isWide = map.getType().getElementType().isF64();
  if (!x || failed(maximum) || maximum->first.tensor != x ||
      maximum->second != sum->second || getShapeOf(x) != getShapeOf(map) ||
      result.scalar.getType().isF64() != isWide ||
      !isReal(x.getType(), isWide) || !isReal(map.getType(), isWide))
    return nullptr;
  return createSoftmax(map, x, sum->second);
}
