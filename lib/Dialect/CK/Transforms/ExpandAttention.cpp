//===- ExpandAttention.cpp - Attention in three kernels -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Expansion.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// The softmax of `score`, or 0 if all scores are minus infinity.
static Value getWeight(Real score) {
  ImplicitLocOpBuilder &b = score.b;
  auto replace = [&](Real x, double from, double to) -> Real {
    Value isFound = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x.value,
                                          x.like(from).value);
    return {b, arith::SelectOp::create(b, isFound, x.like(to).value, x.value)};
  };
  Real peak = replace(score.fold(FoldKind::Max), -INFINITY, 0);
  Real power = (score - peak).apply<math::ExpOp>();
  Real total = replace(power.fold(FoldKind::Sum), 0, 1);
  return (power * (total.like(1) / total)).value;
}

/// The factor of the scores, from `given`: the op's own or the head's extent.
static Real getScale(ImplicitLocOpBuilder &b, Value given) {
  if (!given.getType().isIndex())
    return {b, given};
  Value extent = arith::IndexCastOp::create(b, b.getI64Type(), given);
  Real real = {b, arith::SIToFPOp::create(b, b.getF32Type(), extent)};
  // Without a head, all scores are 0.
  return real.apply<arith::MaxNumFOp>(real.like(1)).apply<math::RsqrtOp>();
}

void ck::expandAttention(AttentionOp op, RewriterBase &rewriter) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  Location loc = op.getLoc();
  Notation notation = op.getNotation();
  AttentionLetters letters = op.getLetters();
  std::string term = letters.batch + letters.queries + letters.key;
  auto shape = llvm::map_to_vector(term, [&](char letter) {
    unsigned operand = letter == letters.key[0];
    return cast<ShapedType>(op->getOperand(operand).getType())
        .getDimSize(notation.operands[operand].find(letter));
  });
  auto multiply = [&](Type type, const Notation &layout, Value lhs, Value rhs) {
    return GemmOp::create(rewriter, loc, type, layout.str(), lhs, rhs,
                          ArrayAttr(), ValueRange(), ScheduleAttr(),
                          StringAttr(), ValueRange());
  };

  auto scoreType = RankedTensorType::get(shape, rewriter.getF32Type());
  Value scale = op.getScale();
  if (!scale)
    scale = rewriter.createOrFold<tensor::DimOp>(
        loc, op.getQuery(), notation.operands[0].find(letters.head));
  SmallVector<Value> inputs = {
      multiply(scoreType, {{notation.operands[0], notation.operands[1]}, term},
               op.getQuery(), op.getKey()),
      scale};
  ReductionLetters softmax = {{{term, ""}, {term}}, letters.key, {}};
  if (op.getBias()) {
    inputs.push_back(op.getBias());
    softmax.operands.push_back(op.getBiasLayout().str());
  }

  Type element = getElementTypeOrSelf(op.getValue());
  auto weights = ReduceOp::create(rewriter, loc, scoreType.clone(element),
                                  softmax, inputs);
  weights.createBody(rewriter, [&](ImplicitLocOpBuilder &b,
                                   ValueRange elements) {
    Real score = Real{b, elements[0]} * getScale(b, elements[1]);
    if (op.getBias())
      score.value = arith::AddFOp::create(b, score.value,
                                          convertElement(b, elements[2],
                                                         elements[2].getType(),
                                                         b.getF32Type()));
    if (op.getCausal()) {
      Value query = IndexOp::create(b, StringRef(letters.queries).take_back());
      Value isSeen = arith::CmpIOp::create(
          b, arith::CmpIPredicate::sle, IndexOp::create(b, letters.key), query);
      score.value = arith::SelectOp::create(b, isSeen, score.value,
                                            score.like(-INFINITY).value);
    }
    return SmallVector<Value>{
        convertElement(b, getWeight(score), b.getF32Type(), element)};
  });
  rewriter.replaceOp(op,
                     multiply(op.getType(),
                              {{term, notation.operands[2]}, notation.result},
                              weights.getResult(0), op.getValue()));
}
