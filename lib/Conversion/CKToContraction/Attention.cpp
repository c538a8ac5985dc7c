//===- Attention.cpp - ck.attention as a contraction ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Utils/Tiling.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using tile::AxisKind;

static int64_t getHeadExtent(AttentionOp op) {
  return op.getQuery().getType().getDimSize(
      op.getNotation().operands[0].find(op.getLetters().head));
}

bool ck::hasAttentionKernel(AttentionOp op, const Target &target) {
  // The queries must fit the registers, which only matrix instructions spread
  // them over.
  Type type = op.getQuery().getType().getElementType();
  std::optional<Instruction> instruction =
      selectInstruction(target, type, type, Float32Type::get(op.getContext()),
                        InstructionKind::Matrix, /*depth=*/0);
  int64_t head = getHeadExtent(op);
  return instruction && instruction->aType == type && head > 0 &&
         head <= tile::AttentionTiling::kLongestHead / (type.isF32() ? 2 : 1);
}

/// The score times log2(e). A mask of the lowest finite number stays finite.
static Value getLogarithm(ImplicitLocOpBuilder &b, AttentionOp op,
                          ValueRange elements) {
  Type f32 = b.getF32Type();
  Value log2e = createFloat(b, f32, std::numbers::log2e);
  Value scale = op.getScale()
                    ? op.getScale()
                    : createFloat(b, f32, 1 / std::sqrt(getHeadExtent(op)));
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
  SmallVector<Value> factors = {op.getQuery(), op.getKey(), op.getValue()};
  std::string biasTerm = op.getBiasLayout().str();
  if (failed(bind(factors, notation.operands)) ||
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

  addAccesses(contraction.factors, factors, notation.operands);
  contraction.sumType = b.getF32Type();
  contraction.computeTypes.assign(factors.size(),
                                  op.getQuery().getType().getElementType());
  contraction.isCausal = op.getCausal();
  if (op.getBias())
    addAccesses(contraction.prologues[0].inputs, op.getBias(), biasTerm);
  setPrologue(0, contraction.sumType,
              [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                return tile::Elements{getLogarithm(b, op, elements)};
              });
  return finish(op, notation.result,
                [&](ImplicitLocOpBuilder &b, ValueRange &elements) {
                  return convertElement(
                      b, std::exchange(elements, elements.drop_front()).front(),
                      contraction.sumType, op.getType().getElementType());
                });
}
