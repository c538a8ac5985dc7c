//===- ScalarCost.cpp - What scalar code takes of a lane ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"

#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;

bool kernel::runsInPairs(Block &body) {
  auto isShortElement = [&](Value value) {
    return llvm::is_contained(body.getArguments(), value) &&
           (value.getType().isInteger(4) || value.getType().isInteger(8));
  };
  auto hasPackedForm = [&](Operation &op) {
    if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
      return isShortElement(op.getOperand(0)) &&
             op.getResult(0).getType().isF16();
    return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::ConstantOp>(
               op) &&
           op.getResult(0).getType().isF16();
  };
  Value result = body.getTerminator()->getOperand(0);
  return result.getDefiningOp() && result.getParentBlock() == &body &&
         llvm::all_of(body.without_terminator(), hasPackedForm);
}

std::optional<kernel::Dequantization>
kernel::Dequantization::match(Block &body) {
  Value result = body.getTerminator()->getOperand(0);
  Type type = result.getType();
  auto narrowing = result.getDefiningOp<arith::TruncFOp>();
  auto product =
      (narrowing ? narrowing.getIn() : result).getDefiningOp<arith::MulFOp>();
  if (!type.isFloat(16) || !product ||
      (narrowing && narrowing.getRoundingmode()))
    return std::nullopt;
  auto getArgument = [&](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && argument.getOwner() == &body ? argument : nullptr;
  };
  auto getInteger = [&](Value value) -> std::optional<Integer> {
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op))
      return std::nullopt;
    BlockArgument argument = getArgument(op->getOperand(0));
    if (!argument ||
        !(argument.getType().isInteger(4) || argument.getType().isInteger(8)))
      return std::nullopt;
    return Integer{argument, isa<arith::SIToFPOp>(op)};
  };
  auto widening = product.getRhs().getDefiningOp<arith::ExtFOp>();
  BlockArgument scale =
      getArgument(widening ? widening.getIn() : product.getRhs());
  auto difference = product.getLhs().getDefiningOp<arith::SubFOp>();
  std::optional<Integer> zeroPoint,
      weight = getInteger(difference ? difference.getLhs() : product.getLhs());
  bool increments = false;
  if (difference) {
    auto sum = difference.getRhs().getDefiningOp<arith::AddFOp>();
    increments = sum && matchPattern(sum.getRhs(), m_OneFloat());
    zeroPoint = getInteger(increments ? sum.getLhs() : difference.getRhs());
  }
  // Only integers of one sign are less than 256 apart.
  if (!scale || scale.getType() != type || !weight ||
      (difference && (!zeroPoint || zeroPoint->isSigned != weight->isSigned)) ||
      (increments && !zeroPoint->argument.getType().isInteger(4)))
    return std::nullopt;
  return Dequantization{*weight, zeroPoint, scale, increments};
}

bool kernel::onlyRecodes(Block &body) {
  auto op = dyn_cast<RecodeOp>(body.front());
  return op && llvm::equal(op->getOperands(), body.getArguments()) &&
         llvm::equal(op->getResults(), body.back().getOperands());
}

double kernel::countInstructions(Operation &op) {
  // The hardware's own functions run at a quarter of the rate.
  constexpr int kFunctionInstructions = 20, kHardwareFunction = 4;
  if (op.hasTrait<OpTrait::ConstantLike>())
    return 0;
  if (getCheapExponent(&op) > 1 || isa<RecodeOp>(op))
    return 2;
  if (isa<math::Exp2Op, math::RsqrtOp>(op) &&
      !op.getResult(0).getType().isF64())
    return kHardwareFunction;
  return isa<math::MathDialect>(op.getDialect()) &&
                 !isa<math::FmaOp, math::AbsFOp, math::CopySignOp,
                      math::RoundEvenOp, math::TruncOp>(op)
             ? kFunctionInstructions
             : 1;
}

double kernel::countInstructions(Block &body) {
  double count = 0;
  for (Operation &op : body.without_terminator())
    count += countInstructions(op);
  return count;
}

double kernel::estimateCodeSize(Block &body) {
  // A range reduction, or a logarithm of twice the precision; and how much
  // longer any function of f64 is.
  constexpr double kLongFunction = 150, kF64Factor = 3;
  double size = 0;
  for (Operation &op : body.without_terminator()) {
    double own = countInstructions(op);
    if (isa<math::SinOp, math::CosOp, math::TanOp, math::SincosOp, math::PowFOp,
            math::FPowIOp>(op) &&
        !getCheapExponent(&op))
      own = kLongFunction;
    size +=
        own > 2 && op.getResult(0).getType().isF64() ? kF64Factor * own : own;
  }
  return size;
}

std::optional<double> kernel::getCheapExponent(Operation *op) {
  // Each multiplication rounds, and a reciprocal of more would meet denormals.
  constexpr double kLeast = -2, kMost = 8;
  if (!isa<math::PowFOp, math::FPowIOp>(op))
    return std::nullopt;
  double exponent = NAN;
  APInt integer;
  APFloat real(0.0);
  if (matchPattern(op->getOperand(1), m_ConstantInt(&integer)))
    exponent = integer.signedRoundToDouble();
  else if (matchPattern(op->getOperand(1), m_ConstantFloat(&real)))
    exponent = real.convertToDouble();
  if (std::abs(exponent) == 0.5 || (exponent == std::trunc(exponent) &&
                                    exponent >= kLeast && exponent <= kMost))
    return exponent;
  return std::nullopt;
}
