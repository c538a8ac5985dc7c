//===- Attention.cpp - Two products around a softmax ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Importer.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// `scale * product + bias`, with terms in the letters of the second product.
struct Scores {
  GemmOp product;
  std::string term;
  /// Scalars from outside the maps, or constants.
  SmallVector<Value> factors = {}, divisors = {};
  Value bias = {};
  std::string biasTerm = {};
};

/// Reads the body of a map, whose result has the letters `term`.
struct MapReader {
  FailureOr<Scores> read(Value element);
  FailureOr<Scores> readBinary(Operation *op, Value scores, Value other);
  /// The map's operand that `element` is, and its term.
  std::pair<Value, std::string> getOperand(BlockArgument element) {
    Notation notation = map.getNotation();
    unsigned number = element.getArgNumber();
    return {map.getInputs()[number],
            renameLetters(notation.operands[number], notation.result, term)};
  }

  MapOp map;
  StringRef term;
};
} // namespace

static bool isPlain(GemmOp op) {
  return op && !op.getCompute() && !op.getSchedule() &&
         op.getEpilogue().empty() && op.getClauseValues().empty();
}

static bool isAttended(Type type) {
  return type.isF16() || type.isBF16() || type.isF32();
}

static Value skipWidening(Value value) {
  auto cast = value.getDefiningOp<arith::ExtFOp>();
  return cast ? cast.getIn() : value;
}

static FailureOr<Scores> readScores(Value tensor, StringRef term) {
  if (!tensor.hasOneUse())
    return failure();
  if (auto map = tensor.getDefiningOp<MapOp>())
    return MapReader{map, term}.read(
        map.getBody()->getTerminator()->getOperand(0));
  if (auto product = tensor.getDefiningOp<GemmOp>(); isPlain(product))
    return Scores{product, term.str()};
  return failure();
}

FailureOr<Scores> MapReader::readBinary(Operation *op, Value scores,
                                        Value other) {
  other = skipWidening(other);
  std::string otherTerm;
  if (other.getParentBlock() == map.getBody()) {
    if (auto argument = dyn_cast<BlockArgument>(other))
      std::tie(other, otherTerm) = getOperand(argument);
    else if (!matchPattern(other, m_Constant()))
      return failure();
  }
  if (isa<TensorType>(other.getType()) != isa<arith::AddFOp>(op) ||
      !isAttended(getElementTypeOrSelf(other)))
    return failure();
  FailureOr<Scores> found = read(scores);
  if (failed(found) || found->bias)
    return failure();
  if (isa<arith::AddFOp>(op))
    std::tie(found->bias, found->biasTerm) = std::tie(other, otherTerm);
  else
    (isa<arith::MulFOp>(op) ? found->factors : found->divisors)
        .push_back(other);
  return found;
}

FailureOr<Scores> MapReader::read(Value element) {
  if (element.getParentBlock() != map.getBody() ||
      !isAttended(element.getType()) || !element.hasOneUse())
    return failure();
  Operation *op = element.getDefiningOp();
  if (!op) {
    auto [input, own] = getOperand(cast<BlockArgument>(element));
    if (own.size() != term.size())
      return failure();
    return readScores(input, own);
  }
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return read(op->getOperand(0));
  if (!isa<arith::AddFOp, arith::MulFOp, arith::DivFOp>(op))
    return failure();
  FailureOr<Scores> found =
      readBinary(op, op->getOperand(0), op->getOperand(1));
  if (failed(found) && !isa<arith::DivFOp>(op))
    return readBinary(op, op->getOperand(1), op->getOperand(0));
  return found;
}

static Value createScale(ImplicitLocOpBuilder &b, const Scores &scores) {
  auto get = [&](Value scalar) {
    if (matchPattern(scalar, m_Constant()))
      scalar = b.clone(*scalar.getDefiningOp())->getResult(0);
    return scalar.getType().isF32()
               ? scalar
               : b.createOrFold<arith::ExtFOp>(b.getF32Type(), scalar);
  };
  Value scale = createFloat(b, b.getF32Type(), 1);
  for (Value factor : scores.factors)
    scale = b.createOrFold<arith::MulFOp>(scale, get(factor));
  for (Value divisor : scores.divisors)
    scale = b.createOrFold<arith::DivFOp>(scale, get(divisor));
  return scale;
}

void ck::importAttention(SoftmaxOp softmax) {
  Value weights = softmax.getResult(0);
  auto second =
      weights.hasOneUse() ? dyn_cast<GemmOp>(*weights.user_begin()) : GemmOp();
  if (!isPlain(second))
    return;
  unsigned side = weights.use_begin()->getOperandNumber();
  Notation last = ProductOpInterface(second).getNotation();
  std::string term = last.operands[side], valueTerm = last.operands[1 - side];
  ReductionLetters own = softmax.getLetters();
  std::string key = renameLetters(own.over, own.results[0], term);
  FailureOr<Scores> scores =
      readScores(softmax.getInputs()[0],
                 renameLetters(own.operands[0], own.results[0], term));
  if (failed(scores) || key.size() != 1 ||
      getOtherLetters(term, last.result) != key)
    return;

  Notation first = ProductOpInterface(scores->product).getNotation();
  std::string head = getOtherLetters(first.operands[0], first.result);
  if (head.size() != 1)
    return;
  std::string spare = getOtherLetters(
      "d" + StringRef(Notation::getAlphabet(26)).upper(), second.getLayout());
  std::string from = first.result + head, to = scores->term + spare[0];
  for (std::string &operand : first.operands)
    operand = renameLetters(operand, from, to);
  unsigned keySide = StringRef(first.operands[1]).contains(key);
  std::string queryTerm = first.operands[1 - keySide],
              keyTerm = first.operands[keySide];
  std::string batch = getCommonLetters(term, getOtherLetters(valueTerm, key));
  Value query = scores->product->getOperand(1 - keySide);
  Value keys = scores->product->getOperand(keySide),
        values = second->getOperand(1 - side);
  Type type = getElementTypeOrSelf(values);
  if (!std::ranges::is_permutation(queryTerm,
                                   getOtherLetters(term, key) + spare[0]) ||
      !std::ranges::is_permutation(keyTerm, batch + key + spare[0]) ||
      valueTerm.size() != batch.size() + 2 || term.size() < batch.size() + 2 ||
      !isAttended(type) || getElementTypeOrSelf(query) != type ||
      getElementTypeOrSelf(keys) != type)
    return;

  ImplicitLocOpBuilder b(second.getLoc(), second);
  second.replaceAllUsesWith(
      AttentionOp::create(
          b, second.getType(),
          Notation{{queryTerm, keyTerm, valueTerm}, last.result}.str(), query,
          keys, values, createScale(b, *scores), scores->biasTerm, scores->bias,
          /*causal=*/false)
          .getResult());
}
