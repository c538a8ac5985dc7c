//===- Extremes.cpp - Maxima and minima that keep NaN ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Where the chip's instructions lose NaN, LLVM follows each with a comparison
// and a selection. A tree of them needs one selection, and half the
// comparisons.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "Patterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;

/// Whether only another op of its kind, in the same block, takes the result.
static bool isBranchOfTree(Operation *op) {
  if (!op->hasOneUse())
    return false;
  Operation *user = *op->user_begin();
  return user->getName() == op->getName() && user->getBlock() == op->getBlock();
}

template <typename OpTy>
static void selectNanOncePerTree(Operation *root) {
  // For each branch, whether any of its leaves is NaN.
  DenseMap<Value, Value> hasNan;
  root->walk([&](OpTy op) {
    auto leaves = llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
      return !hasNan.contains(operand);
    });
    bool isBranch = isBranchOfTree(op);
    if (!isa<Float32Type, Float64Type>(op.getType()) ||
        (!isBranch && leaves.size() == 2))
      return;

    ImplicitLocOpBuilder b(op.getLoc(), op);
    Int isNan = 0;
    if (!leaves.empty())
      isNan = Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO,
                                           leaves.front(), leaves.back()));
    for (Value operand : op->getOperands())
      if (Value flag = hasNan.lookup(operand))
        isNan = isNan | Int(b, flag);
    op.setFastmath(op.getFastmath() | arith::FastMathFlags::nnan);
    Value flag = isNan.getBool(b);
    if (isBranch) {
      hasNan[op] = flag;
      return;
    }
    b.setInsertionPointAfter(op);
    auto selection =
        arith::SelectOp::create(b, flag, createFloat(b, op.getType(), NAN), op);
    op.getResult().replaceAllUsesExcept(selection, selection);
  });
}

void amd::shareNanChecks(Operation *root) {
  selectNanOncePerTree<arith::MaximumFOp>(root);
  selectNanOncePerTree<arith::MinimumFOp>(root);
}
