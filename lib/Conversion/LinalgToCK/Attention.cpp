//===- Attention.cpp - Two products around a softmax ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Importer.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A `ck.gemm`, as if the reshapes around it had not merged its batch.
struct Product {
  /// Fails unless all terms start with one letter.
  LogicalResult splitBatch(Value expanded, unsigned count);
  Value getOperand(ImplicitLocOpBuilder &b, unsigned number) const {
    return splitFirstAxis(b, op->getOperand(number), like, batchAxes);
  }

  GemmOp op;
  Notation notation = ProductOpInterface(op).getNotation();
  /// Its first axes are the batch.
  Value like = {};
  unsigned batchAxes = 1;
};

/// `scale * product + bias`, with terms in the letters of the second product.
struct Scores {
  Product product;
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

LogicalResult Product::splitBatch(Value expanded, unsigned count) {
  std::string spare = getOtherLetters(
      StringRef(Notation::getAlphabet(26)).upper(), op.getLayout());
  if (batchAxes != 1 || notation.result.empty() || spare.size() < count)
    return failure();
  char batch = notation.result.front();
  for (std::string *term :
       {&notation.operands[0], &notation.operands[1], &notation.result}) {
    if (!term->starts_with(batch) || term->size() + count - 1 > kMaxRank)
      return failure();
    term->insert(0, spare, 0, count - 1);
  }
  like = expanded;
  batchAxes = count;
  return success();
}

/// How many axes a reshape has in place of the first, if it keeps all others.
static std::optional<unsigned>
countBatchAxes(ArrayRef<ReassociationIndices> groups) {
  if (groups.empty() || llvm::any_of(groups.drop_front(), [](auto &group) {
        return group.size() > 1;
      }))
    return std::nullopt;
  return groups.front().size();
}

static bool isPlain(GemmOp op) {
  return op && !op.getCompute() && !op.getSchedule() &&
         op.getEpilogue().empty() && op.getZeroPoints().empty() &&
         !op.getGroupSizes();
}

static bool isAttended(Type type) {
  return type.isF16() || type.isBF16() || type.isF32();
}

static Value skipWidening(Value value) {
  auto cast = value.getDefiningOp<arith::ExtFOp>();
  return cast ? cast.getIn() : value;
}

/// Front ends narrow a constant of f64 for each element.
static bool isCastConstant(Value value) {
  return matchPattern(value, m_Op<arith::TruncFOp>(m_Constant()));
}

static FailureOr<Scores> readScores(Value tensor, StringRef term) {
  if (!tensor.hasOneUse())
    return failure();
  if (auto map = tensor.getDefiningOp<MapOp>())
    return MapReader{map, term}.read(
        map.getBody()->getTerminator()->getOperand(0));
  if (auto product = tensor.getDefiningOp<GemmOp>(); isPlain(product))
    return Scores{{product}, term.str()};

  auto reshape = tensor.getDefiningOp<tensor::ExpandShapeOp>();
  std::optional<unsigned> count =
      reshape ? countBatchAxes(reshape.getReassociationIndices())
              : std::nullopt;
  if (!count)
    return failure();
  StringRef merged = term.drop_front(*count - 1);
  FailureOr<Scores> found = readScores(reshape.getSrc(), merged);
  if (failed(found) || found->bias || found->term.front() != merged.front() ||
      failed(found->product.splitBatch(tensor, *count)))
    return failure();
  found->term.insert(0, term.take_front(*count - 1));
  return found;
}

FailureOr<Scores> MapReader::readBinary(Operation *op, Value scores,
                                        Value other) {
  other = skipWidening(other);
  std::string otherTerm;
  if (other.getParentBlock() == map.getBody() && !isCastConstant(other)) {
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
    Operation *op = scalar.getDefiningOp();
    if (matchPattern(scalar, m_Constant()))
      scalar = b.clone(*op)->getResult(0);
    else if (isCastConstant(scalar))
      scalar = arith::TruncFOp::create(
          b, scalar.getType(),
          b.clone(*op->getOperand(0).getDefiningOp())->getResult(0));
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

/// Whether `op` only gives its operand another float type.
static bool isCast(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getInputs().size() != 1 ||
      !isAttended(map.getType().getElementType()))
    return false;
  Notation notation = map.getNotation();
  Operation *cast =
      map.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  return notation.operands[0] == notation.result &&
         isa_and_present<arith::ExtFOp, arith::TruncFOp>(cast) &&
         cast->getOperand(0) == map.getBody()->getArgument(0);
}

/// The product that alone reads `weights`, and which of its operands they are.
static FailureOr<std::pair<Product, unsigned>> findReader(Value weights) {
  if (!weights.hasOneUse())
    return failure();
  Operation *user = *weights.user_begin();
  if (auto product = dyn_cast<GemmOp>(user); isPlain(product))
    return std::pair(Product{product}, weights.use_begin()->getOperandNumber());
  if (isCast(user))
    return findReader(user->getResult(0));
  auto reshape = dyn_cast<tensor::CollapseShapeOp>(user);
  std::optional<unsigned> count =
      reshape ? countBatchAxes(reshape.getReassociationIndices())
              : std::nullopt;
  if (!count)
    return failure();
  auto found = findReader(reshape);
  if (failed(found) || failed(found->first.splitBatch(weights, *count)))
    return failure();
  return found;
}

void ck::importAttention(SoftmaxOp softmax) {
  auto reader = findReader(softmax.getResult(0));
  if (failed(reader))
    return;
  auto [second, side] = *reader;
  const Notation &last = second.notation;
  std::string term = last.operands[side], valueTerm = last.operands[1 - side];
  ReductionLetters own = softmax.getLetters();
  std::string key = renameLetters(own.over, own.results[0], term);
  FailureOr<Scores> scores =
      readScores(softmax.getInputs()[0],
                 renameLetters(own.operands[0], own.results[0], term));
  if (failed(scores) || key.size() != 1 ||
      getOtherLetters(term, last.result) != key)
    return;

  // The weights must die, and so cannot be asked for their extents.
  if (second.like) {
    if (second.batchAxes != scores->product.batchAxes ||
        scores->term.compare(0, second.batchAxes, term, 0, second.batchAxes))
      return;
    second.like = scores->product.like;
  }

  Notation first = scores->product.notation;
  std::string head = getOtherLetters(first.operands[0], first.result);
  if (head.size() != 1)
    return;
  std::string spare = getOtherLetters(
      "d" + StringRef(Notation::getAlphabet(26)).upper(), last.str());
  std::string from = first.result + head, to = scores->term + spare[0];
  for (std::string &operand : first.operands)
    operand = renameLetters(operand, from, to);
  unsigned keySide = StringRef(first.operands[1]).contains(key);
  std::string queryTerm = first.operands[1 - keySide],
              keyTerm = first.operands[keySide];
  std::string batch = getCommonLetters(term, getOtherLetters(valueTerm, key));
  ImplicitLocOpBuilder b(second.op.getLoc(), second.op);
  Value query = scores->product.getOperand(b, 1 - keySide);
  Value keys = scores->product.getOperand(b, keySide);
  Value values = second.getOperand(b, 1 - side);
  Type type = getElementTypeOrSelf(values);
  if (!std::ranges::is_permutation(queryTerm,
                                   getOtherLetters(term, key) + spare[0]) ||
      !std::ranges::is_permutation(keyTerm, batch + key + spare[0]) ||
      valueTerm.size() != batch.size() + 2 || term.size() < batch.size() + 2 ||
      !isAttended(type) || getElementTypeOrSelf(query) != type ||
      getElementTypeOrSelf(keys) != type)
    return;

  Value old = second.op.getResult();
  auto resultType = cast<RankedTensorType>(old.getType());
  if (second.like) {
    SmallVector<int64_t> shape(
        getShapeOf(second.like).take_front(second.batchAxes));
    llvm::append_range(shape, resultType.getShape().drop_front());
    resultType = resultType.clone(shape);
  }
  Value scale = createScale(b, *scores);
  AttentionOp::Properties properties;
  properties.layout = b.getStringAttr(
      Notation{{queryTerm, keyTerm, valueTerm}, last.result}.str());
  properties.operandSegmentSizes = {1, 1, 1};
  auto attention = AttentionOp::create(
      b, TypeRange(resultType), {query, keys, values}, properties,
      /*discardableAttributes=*/{}, /*numRegions=*/0);
  attention.getScaleMutable().assign(scale);
  if (scores->bias) {
    attention.getBiasMutable().assign(scores->bias);
    attention.setBiasLayout(scores->biasTerm);
  }
  Value result = attention.getResult();
  old.replaceAllUsesWith(
      mergeFirstAxes(b, result, second.batchAxes, old.getType()));
}
