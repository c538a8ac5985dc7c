//===- AttentionLayouts.cpp - Transposes around attention -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;

static LogicalResult readThroughTranspose(AttentionOp op,
                                          PatternRewriter &rewriter) {
  Notation notation = op.getNotation();
  std::string bias = op.getBiasLayout().str(),
              queries = op.getLetters().queries;
  for (OpOperand &operand : op->getOpOperands()) {
    auto map = operand.get().getDefiningOp<MapOp>();
    if (!map || !isPermutation(map))
      continue;
    unsigned number = operand.getOperandNumber();
    std::string &term = number < 3 ? notation.operands[number] : bias;
    std::string renamed = renameLetters(map.getNotation().operands[0],
                                        map.getNotation().result, term);
    // The mask follows the query's last letter.
    if (number == 0 && op.getCausal() &&
        getCommonLetters(renamed, queries).back() != queries.back())
      continue;
    term = renamed;
    rewriter.modifyOpInPlace(op, [&] {
      op.setLayout(notation.str());
      op.setBiasLayout(bias);
      operand.set(map.getInputs()[0]);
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
  auto map = op->hasOneUse() ? dyn_cast<MapOp>(*op->user_begin()) : MapOp();
  if (!map || !(isPermutation(map) || isNarrowing(map)))
    return failure();
  Notation notation = op.getNotation(), permutation = map.getNotation();
  if (!keepsExtents(op, permutation.operands[0], map, permutation.result))
    return failure();
  notation.result = renameLetters(permutation.result, permutation.operands[0],
                                  notation.result);
  rewriter.modifyOpInPlace(op, [&] {
    op.setLayout(notation.str());
    op.getResult().setType(map.getType());
  });
  rewriter.replaceOp(map, op);
  return success();
}

void ck::populateAttentionLayoutPatterns(RewritePatternSet &patterns) {
  patterns.add(readThroughTranspose).add(writeThroughTranspose);
}
