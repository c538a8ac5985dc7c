//===- AttentionLayouts.cpp - Transposes around attention -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "Fusion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;

static LogicalResult readThroughTranspose(AttentionOp op,
                                          PatternRewriter &rewriter) {
  Notation notation = *Notation::parse(op.getLayout());
  std::string bias = op.getBiasLayout().str();
  char position = AttentionClauses(op).letters.query;
  SmallVector<OpOperand *> operands(
      llvm::make_pointer_range(op->getOpOperands().take_front(3)));
  if (op.getBias())
    operands.push_back(&op.getBiasMutable()[0]);
  for (auto [number, operand] : llvm::enumerate(operands)) {
    auto map = operand->get().getDefiningOp<MapOp>();
    if (!map || !isPermutation(map))
      continue;
    std::string &term = number < 3 ? notation.operands[number] : bias;
    term = renameLetters(map.getNotation().operands[0],
                         map.getNotation().result, term);
    rewriter.modifyOpInPlace(op, [&] {
      op.setLayout(notation.str());
      op.setBiasLayout(bias);
      operand->set(map.getInputs()[0]);
      // Positions are along the query's last such letter, unless the op says
      // so.
      if (AttentionClauses(op).letters.query != position)
        op.setAlong(StringRef(&position, 1));
    });
    return success();
  }
  return failure();
}

/// Whether `map` only rounds an f32 as an attention can round its result.
static bool isNarrowing(MapOp map) {
  Notation notation = map.getNotation();
  Block &body = *map.getBody();
  Type type = map.getType().getElementType();
  auto cast =
      body.getTerminator()->getOperand(0).getDefiningOp<arith::TruncFOp>();
  return map.getInputs().size() == 1 &&
         notation.operands[0].size() == notation.result.size() && cast &&
         cast.getIn() == body.getArgument(0) && !cast.getRoundingmode() &&
         (type.isF16() || type.isBF16()) &&
         keepsExtents(map, notation.result, map.getInputs()[0],
                      notation.operands[0]);
}

static LogicalResult writeThroughTranspose(AttentionOp op,
                                           PatternRewriter &rewriter) {
  // The log-sum-exp has its letters in the result's order.
  auto map = op->hasOneUse() && !op.getLse()
                 ? dyn_cast<MapOp>(*op->user_begin())
                 : MapOp();
  if (!map || !(isPermutation(map) || isNarrowing(map)))
    return failure();
  Notation notation = *Notation::parse(op.getLayout()),
           permutation = map.getNotation();
  if (!keepsExtents(op.getResult(), permutation.operands[0], map,
                    permutation.result))
    return failure();
  notation.result = renameLetters(permutation.result, permutation.operands[0],
                                  notation.result);
  rewriter.modifyOpInPlace(op, [&] {
    op.setLayout(notation.str());
    op.getResult().setType(map.getType());
  });
  rewriter.replaceOp(map, op.getResult());
  return success();
}

void ck::populateAttentionLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add(readThroughTranspose).add(writeThroughTranspose);
}
