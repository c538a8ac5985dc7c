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

using Input = AttentionClauses::Input;

/// `scale * product + bias`, or `fill` where a condition says so. The terms
/// have the letters of the second product.
struct Scores {
  Product product;
  std::string term;
  /// Scalars from outside the maps, or constants.
  SmallVector<Value> factors = {}, divisors = {};
  Value bias = {};
  std::string biasTerm = {};
  Input condition = {};
  Value fill = {};
  bool isKeptIfTrue = false;
};

/// Reads the body of a map, whose result has the letters `term`.
struct MapReader {
  FailureOr<Scores> read(Value element);
  FailureOr<Scores> readBinary(Operation *op, Value scores, Value other);
  FailureOr<Scores> readSelect(arith::SelectOp op);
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
  if (failed(found) || found->bias || found->fill ||
      found->term.front() != merged.front() ||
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
  if (failed(found) || found->bias || found->fill)
    return failure();
  if (isa<arith::AddFOp>(op))
    std::tie(found->bias, found->biasTerm) = std::tie(other, otherTerm);
  else
    (isa<arith::MulFOp>(op) ? found->factors : found->divisors)
        .push_back(other);
  return found;
}

FailureOr<Scores> MapReader::readSelect(arith::SelectOp op) {
  auto condition = dyn_cast<BlockArgument>(op.getCondition());
  if (!condition || condition.getOwner() != map.getBody())
    return failure();
  for (bool isKept : {true, false}) {
    Value fill = skipWidening(isKept ? op.getFalseValue() : op.getTrueValue());
    if (auto argument = dyn_cast<BlockArgument>(fill);
        argument && argument.getOwner() == map.getBody())
      fill = getOperand(argument).first;
    else if (fill.getParentBlock() == map.getBody() && !isCastConstant(fill) &&
             !matchPattern(fill, m_Constant()))
      continue;
    FailureOr<Scores> found =
        read(isKept ? op.getTrueValue() : op.getFalseValue());
    if (failed(found) || found->fill || !isAttended(fill.getType()))
      continue;
    std::tie(found->condition.value, found->condition.term) =
        getOperand(condition);
    found->fill = fill;
    found->isKeptIfTrue = isKept;
    return found;
  }
  return failure();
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
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return readSelect(select);
  if (!isa<arith::AddFOp, arith::MulFOp, arith::DivFOp>(op))
    return failure();
  FailureOr<Scores> found =
      readBinary(op, op->getOperand(0), op->getOperand(1));
  if (failed(found) && !isa<arith::DivFOp>(op))
    return readBinary(op, op->getOperand(1), op->getOperand(0));
  return found;
}

/// A scalar of the scores as an f32, outside their maps.
static Value getScalar(ImplicitLocOpBuilder &b, Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (matchPattern(scalar, m_Constant()))
    scalar = b.clone(*op)->getResult(0);
  else if (isCastConstant(scalar))
    scalar = b.createOrFold<arith::TruncFOp>(
        scalar.getType(),
        b.clone(*op->getOperand(0).getDefiningOp())->getResult(0));
  return scalar.getType().isF32()
             ? scalar
             : b.createOrFold<arith::ExtFOp>(b.getF32Type(), scalar);
}

/// Minus infinity hides a key. Any other fill is a score: a row of only those
/// still has weights.
static void addFill(AttentionOp op, const Scores &scores) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value fill = getScalar(b, scores.fill);
  bool hides = matchPattern(fill, m_NegInfFloat());
  const auto &[condition, term] = scores.condition;
  AttentionLetters letters = AttentionClauses(op).letters;
  FailureOr<Triangle> triangle = Triangle::match(
      condition, term.find(letters.query), term.find(letters.key));
  if (succeeded(triangle) &&
      triangle->lower != b.getBoolAttr(scores.isKeptIfTrue))
    triangle = failure();

  SmallVector<Input> inputs;
  if (failed(triangle))
    inputs.push_back(scores.condition);
  if (!hides && scores.bias) {
    inputs.push_back({scores.bias, scores.biasTerm});
  } else if (scores.bias) {
    op.getBiasMutable().assign(scores.bias);
    op.setBiasLayout(scores.biasTerm);
  }
  if (!hides)
    inputs.push_back({fill, ""});
  SmallVector<StringRef> layouts(op.getCode().size());
  std::string layout =
      llvm::join(llvm::map_range(inputs, std::mem_fn(&Input::term)), ",");
  bool isClause = hides && succeeded(triangle) && triangle->offset >= 0;
  layouts[hides] = layout;
  op.setCodeLayoutsAttr(b.getStrArrayAttr(layouts));
  if (succeeded(triangle))
    op.setAlong(StringRef(&letters.query, 1));
  if (isClause)
    return hideLaterKeys(op, triangle->offset);

  Block *body = b.createBlock(&op.getCode()[hides]);
  Value score = hides ? Value() : body->addArgument(b.getF32Type(), b.getLoc());
  for (const Input &input : inputs) {
    op.getCodeInputsMutable().append(input.value);
    body->addArgument(getElementTypeOrSelf(input.value), b.getLoc());
  }
  auto getIndex = [&](char letter) {
    return Int(b, IndexOp::create(b, StringRef(&letter, 1)));
  };
  Int isKept = succeeded(triangle)
                   ? isAtMost(getIndex(letters.key),
                              getIndex(letters.query) + triangle->offset)
                   : Int(b, body->getArgument(!hides));
  if (failed(triangle) && !scores.isKeptIfTrue)
    isKept = !isKept;
  if (hides) {
    YieldOp::create(b, isKept.getBool(b));
    return;
  }
  if (scores.bias) {
    Value bias = body->getArgument(inputs.size() - 1);
    score = arith::AddFOp::create(
        b, score, convertElement(b, bias, bias.getType(), score.getType()));
  }
  YieldOp::create(
      b, ValueRange(arith::SelectOp::create(b, isKept.getBool(b), score,
                                            body->getArguments().back())));
}

static Value createScale(ImplicitLocOpBuilder &b, const Scores &scores) {
  auto get = [&](Value scalar) { return getScalar(b, scalar); };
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
  if (scores->fill)
    properties.code_layouts = b.getStrArrayAttr({"", "", ""});
  auto attention = AttentionOp::create(
      b, TypeRange(resultType), {query, keys, values}, properties,
      /*discardableAttributes=*/{}, /*numRegions=*/scores->fill ? 3 : 0);
  attention.getScaleMutable().assign(scale);
  if (scores->fill) {
    addFill(attention, *scores);
  } else if (scores->bias) {
    attention.getBiasMutable().assign(scores->bias);
    attention.setBiasLayout(scores->biasTerm);
  }
  Value result = attention.getResult();
  old.replaceAllUsesWith(
      mergeFirstAxes(b, result, second.batchAxes, old.getType()));
}
