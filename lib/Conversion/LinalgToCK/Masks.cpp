//===- Masks.cpp - Causal masks that front ends compute -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "Importer.h"
#include "mlir/IR/Matchers.h"

#include <variant>

using namespace mlir;
using namespace mlir::ck;

namespace {
/// `query * i + key * j + constant`, where each factor is -1, 0 or 1.
struct Linear {
  int64_t query = 0, key = 0, constant = 0;
};

/// What is known of a scalar at the query `i` and the key `j`. A constant is a
/// triangle with two equal values.
using Known = std::variant<std::monostate, Linear, Triangle>;
} // namespace

static std::optional<Linear> getLinear(const Known &known) {
  if (const auto *linear = std::get_if<Linear>(&known))
    return *linear;
  const auto *constant = std::get_if<Triangle>(&known);
  std::optional<int64_t> number = constant && constant->lower == constant->upper
                                      ? getConstantIntValue(constant->lower)
                                      : std::nullopt;
  // Positions have 29 bits, so nothing wraps in 32.
  if (!number || !llvm::isInt<29>(*number))
    return std::nullopt;
  return Linear{0, 0, *number};
}

static Known compare(arith::CmpIOp op, Linear difference) {
  using enum arith::CmpIPredicate;
  if (!llvm::is_contained({slt, sle, sgt, sge}, op.getPredicate()) ||
      difference.key == 0 || difference.key != -difference.query)
    return {};
  // As `difference <= bound`, or its opposite.
  bool holds = llvm::is_contained({slt, sle}, op.getPredicate());
  int64_t bound =
      -llvm::is_contained({slt, sge}, op.getPredicate()) - difference.constant;
  bool isLower = difference.key > 0;
  Builder b(op);
  return Triangle{isLower ? bound : -bound - 1, b.getBoolAttr(holds == isLower),
                  b.getBoolAttr(holds != isLower)};
}

static Known applyLinear(Operation *op, ArrayRef<Known> operands) {
  auto isWide = [](Type type) {
    return type.isIndex() || type.isInteger(32) || type.isInteger(64);
  };
  std::optional<Linear> l = getLinear(operands.front()),
                        r = getLinear(operands.back());
  if (!l || !r || !isWide(op->getOperand(0).getType()))
    return {};
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return isWide(op->getResult(0).getType()) ? Known(*l) : Known();
  if (!isa<arith::AddIOp, arith::SubIOp, arith::CmpIOp>(op))
    return {};
  int64_t sign = isa<arith::AddIOp>(op) ? 1 : -1;
  Linear sum = {l->query + sign * r->query, l->key + sign * r->key,
                l->constant + sign * r->constant};
  if (std::abs(sum.query) > 1 || std::abs(sum.key) > 1 ||
      !llvm::isInt<29>(sum.constant))
    return {};
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  return comparison ? compare(comparison, sum) : sum;
}

static Known applyOp(Operation *op, ArrayRef<Known> operands) {
  if (operands.empty() || op->getNumResults() != 1)
    return {};
  std::optional<int64_t> offset;
  for (const Known &operand : operands) {
    const auto *own = std::get_if<Triangle>(&operand);
    if (!own)
      return applyLinear(op, operands);
    if (own->lower != own->upper &&
        std::exchange(offset, own->offset).value_or(own->offset) != own->offset)
      return {};
  }
  auto fold = [&](Attribute Triangle::*side) -> Attribute {
    auto values = llvm::map_to_vector(operands, [&](const Known &own) {
      return std::get<Triangle>(own).*side;
    });
    // A folder may change its op.
    OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult, 1> folded;
    if (failed((*copy)->fold(values, folded)) || folded.empty())
      return nullptr;
    for (auto [operand, value] : llvm::zip_equal(op->getOperands(), values))
      if (folded[0] == OpFoldResult(operand))
        return value;
    return dyn_cast<Attribute>(folded[0]);
  };
  Triangle result = {offset.value_or(0), fold(&Triangle::lower),
                     fold(&Triangle::upper)};
  return result.lower && result.upper ? Known(result) : Known();
}

/// `axes` has, for each axis of `value`, an 'i', a 'j' or a blank.
static Known evaluate(Value value, StringRef axes, int depth);

static Known evaluateCode(OpResult result, StringRef axes, int depth) {
  Operation *op = result.getOwner();
  Signature signature = *Signature::get(op);
  auto rename = [&](StringRef term) {
    return renameLetters(term, signature.getTerm(result), axes);
  };
  Block &body = op->getRegion(0).front();
  DenseMap<Value, Known> known;
  for (auto [element, input, term] : llvm::zip_equal(
           body.getArguments(), signature.inputs, signature.operands))
    known[element] = evaluate(input->get(), rename(term), depth + 1);
  auto get = [&](Value scalar) {
    return known.contains(scalar) ? known.at(scalar)
                                  : evaluate(scalar, "", depth + 1);
  };
  for (Operation &inner : body.without_terminator()) {
    Known own;
    if (auto index = dyn_cast<IndexOp>(inner)) {
      if (std::string role = rename(index.getLetters());
          role == "i" || role == "j")
        own = Linear{role == "i", role == "j"};
    } else {
      own =
          inner.getNumOperands() == 0
              ? get(inner.getResult(0))
              : applyOp(&inner, llvm::map_to_vector(inner.getOperands(), get));
    }
    known[inner.getResult(0)] = own;
  }
  return get(body.back().getOperand(result.getResultNumber()));
}

static Known evaluate(Value value, StringRef axes, int depth) {
  constexpr int kMaxDepth = 12;
  if (Attribute constant; matchPattern(value, m_Constant(&constant))) {
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    return isa<ElementsAttr>(constant) ? Known()
                                       : Triangle{0, constant, constant};
  }
  Operation *op = value.getDefiningOp();
  if (depth == kMaxDepth)
    return {};
  if (isPointwise(op))
    return evaluateCode(cast<OpResult>(value), axes, depth);
  if (!isReshape(op))
    return {};

  // A reshape may change the slower axes, and add or drop axes of 1.
  ArrayRef<int64_t> shape = getShapeOf(op->getOperand(0));
  std::string own(shape.size(), ' ');
  size_t next = shape.size();
  for (size_t axis = axes.size(); axis-- > axes.find_first_not_of(' ');) {
    int64_t extent = getShapeOf(value)[axis];
    while (next != 0 && shape[next - 1] == 1 && extent != 1)
      --next;
    if (next != 0 && shape[next - 1] == extent &&
        (ShapedType::isStatic(extent) || isa<tensor::CastOp>(op)))
      own[--next] = axes[axis];
    else if (extent != 1 || axes[axis] != ' ')
      return {};
  }
  return evaluate(op->getOperand(0), own, depth + 1);
}

FailureOr<Triangle> Triangle::match(Value tensor, size_t query, size_t key) {
  std::string axes(getShapeOf(tensor).size(), ' ');
  if (query >= axes.size() || key >= axes.size())
    return failure();
  axes[query] = 'i';
  axes[key] = 'j';
  Known known = evaluate(tensor, axes, 0);
  const auto *triangle = std::get_if<Triangle>(&known);
  if (!triangle || triangle->lower == triangle->upper)
    return failure();
  return *triangle;
}

void ck::foldTriangles(AttentionOp op) {
  AttentionClauses clauses(op);
  if (!clauses.bias.value || op.getSequences() || op.getBottomRight() ||
      op.getCausal() || !clauses.window.empty())
    return;
  const auto &[bias, term] = clauses.bias;
  FailureOr<Triangle> triangle = Triangle::match(
      bias, term.find(clauses.letters.query), term.find(clauses.letters.key));
  if (failed(triangle) || triangle->offset < 0 ||
      !matchPattern(triangle->lower, m_AnyZeroFloat()) ||
      !matchPattern(triangle->upper, m_NegInfFloat()))
    return;
  op.getBiasMutable().clear();
  op.setBiasLayout("");
  op.setAlong(StringRef(&clauses.letters.query, 1));
  hideLaterKeys(op, triangle->offset);
}

void ck::hideLaterKeys(AttentionOp op, int64_t offset) {
  if (offset == 0)
    op.setCausal(true);
  else
    op.setStaticWindow(ArrayRef<int64_t>{-1, offset});
}
