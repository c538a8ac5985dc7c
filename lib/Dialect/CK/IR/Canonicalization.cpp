//===- Canonicalization.cpp - Simpler forms of ck ops ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// Replaces `op` by its first operand. An operand with a dynamic extent keeps
/// the op, whose check of that extent would be lost.
static LogicalResult forwardInput(Operation *op, PatternRewriter &rewriter) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  auto isScalar = [](Type own) { return !isa<ShapedType>(own); };
  if (op->getOperand(0).getType() != type ||
      (!type.hasStaticShape() &&
       !llvm::all_of(op->getOperands().drop_front().getTypes(), isScalar)))
    return failure();
  rewriter.replaceOp(op, op->getOperand(0));
  return success();
}

/// Adding +0 would change a -0.
static LogicalResult dropBias(BiasOp op, PatternRewriter &rewriter) {
  bool isNeutral = op.getType().getElementType().isFloat()
                       ? matchPattern(op.getBias(), m_NegZeroFloat())
                       : matchPattern(op.getBias(), m_Zero());
  // A sum of 8-bit floats saturates.
  return success(isNeutral && !op.getType().getElementType().isFloat(8) &&
                 succeeded(forwardInput(op, rewriter)));
}

static LogicalResult dropScale(ScaleOp op, PatternRewriter &rewriter) {
  return success(!op.getZeroPoint() &&
                 matchPattern(op.getScale(), m_OneFloat()) &&
                 !op.getType().getElementType().isFloat(8) &&
                 succeeded(forwardInput(op, rewriter)));
}

static LogicalResult dropRepeatedClamp(ActivationOp op,
                                       PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<ActivationOp>();
  bool isClamped = inner && (inner.getKind() == ActivationKind::Relu6 ||
                             (inner.getKind() == ActivationKind::Relu &&
                              op.getKind() == inner.getKind()));
  return success(
      isClamped &&
      llvm::is_contained({ActivationKind::Relu, ActivationKind::Relu6},
                         op.getKind()) &&
      succeeded(forwardInput(op, rewriter)));
}

static LogicalResult dropIdentity(MapOp op, PatternRewriter &rewriter) {
  Notation notation = op.getNotation();
  return success(
      op.getInputs().size() == 1 && notation.operands[0] == notation.result &&
      op.getBody()->back().getOperand(0) == op.getBody()->getArgument(0) &&
      succeeded(forwardInput(op, rewriter)));
}

void CKDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add(dropBias)
      .add(dropScale)
      .add(dropRepeatedClamp)
      .add(dropIdentity);
}
