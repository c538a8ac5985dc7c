//===- Attention.cpp - ck.attention as a kernel ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using kernel::AxisKind;

/// The inverse square root of a head's extent. Without a head, all scores are
/// 0.
static Value getDefaultScale(ImplicitLocOpBuilder &b, Int head) {
  Type f32 = b.getF32Type();
  head = max(head, 1);
  if (std::optional<int64_t> constant = head.getConstant())
    return createFloat(b, f32, 1 / std::sqrt(*constant));
  return math::RsqrtOp::create(
      b, arith::SIToFPOp::create(b, f32, head.get(b, b.getI64Type())));
}

/// The score times log2(e). A mask of the lowest finite number stays finite.
static Value getScoreLog2(ImplicitLocOpBuilder &b, AttentionOp op, Int head,
                          ValueRange elements) {
  Type f32 = b.getF32Type();
  Value log2e = createFloat(b, f32, std::numbers::log2e);
  Value scale = op.getScale() ? op.getScale() : getDefaultScale(b, head);
  if (!op.getBias())
    return arith::MulFOp::create(b, elements[0],
                                 arith::MulFOp::create(b, scale, log2e));
  Value score = math::FmaOp::create(
      b, elements[0], scale,
      convertElement(b, elements[1], elements[1].getType(), f32));
  Value isHuge = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, score,
                                       createFloat(b, f32, -0x1p127));
  return arith::SelectOp::create(b, isHuge, score,
                                 arith::MulFOp::create(b, score, log2e));
}

LogicalResult KernelConverter::convert(AttentionOp op) {
  Notation notation = op.getNotation();
  AttentionLetters roles = op.getLetters();
  SmallVector<Value> operands = {op.getQuery(), op.getKey(), op.getValue()};
  std::string biasTerm = op.getBiasLayout().str();
  if (failed(bind(operands, notation.operands)) ||
      failed(bindResult(op, notation.result)) ||
      (op.getBias() && failed(bind(op.getBias(), biasTerm))))
    return failure();

  for (char letter : roles.batch)
    letters.addAxis(letter, AxisKind::Batch);
  // A causal row's position is its place along m.
  for (char letter : roles.queries)
    letters.addAxis(letter, op.getCausal() && letter != roles.queries.back()
                                ? AxisKind::Batch
                                : AxisKind::M);
  letters.addAxis(roles.value[0], AxisKind::N);
  letters.addAxis(roles.key[0], AxisKind::Step);
  letters.addAxis(roles.head[0], AxisKind::K);

  addAccesses(spec.operands, operands, notation.operands);
  spec.accType = b.getF32Type();
  spec.computeTypes.assign(operands.size(),
                           op.getQuery().getType().getElementType());
  spec.opKind = kernel::OpKind::Attention;
  spec.isCausal = op.getCausal();
  if (op.getBias())
    addAccesses(spec.score.inputs, op.getBias(), biasTerm);
  buildRegion(spec.score, spec.accType,
              [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                return kernel::Elements{getScoreLog2(
                    b, op, letters.getExtent(roles.head[0]), elements)};
              });
  return finish(op, notation.result,
                [&](ImplicitLocOpBuilder &b, ValueRange &elements) {
                  return convertElement(
                      b, std::exchange(elements, elements.drop_front()).front(),
                      spec.accType, op.getType().getElementType());
                });
}
