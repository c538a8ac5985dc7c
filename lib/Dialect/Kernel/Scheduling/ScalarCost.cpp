//===- ScalarCost.cpp - What scalar code takes of a lane ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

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

double kernel::countInstructions(Operation &op) {
  constexpr int kFunctionInstructions = 20;
  if (op.hasTrait<OpTrait::ConstantLike>())
    return 0;
  return isa<math::MathDialect>(op.getDialect()) &&
                 !isa<math::FmaOp, math::AbsFOp, math::RoundEvenOp,
                      math::TruncOp>(op)
             ? kFunctionInstructions
             : 1;
}

double kernel::countInstructions(Block &body) {
  double count = 0;
  for (Operation &op : body.without_terminator())
    count += countInstructions(op);
  return count;
}
