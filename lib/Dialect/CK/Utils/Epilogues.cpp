//===- Epilogues.cpp - What can join a product ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

ArrayRef<int64_t> ck::getShapeOf(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

bool ck::isReshape(Operation *op) {
  auto isRanked = llvm::IsaPred<RankedTensorType>;
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(op) &&
         isRanked(op->getOperand(0).getType()) &&
         isRanked(op->getResult(0).getType());
}

Value ck::skipReshapes(Value value) {
  while (isReshape(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

SmallVector<Operation *>
ck::findEpilogue(Operation *product,
                 function_ref<bool(OpOperand &)> isElementwise) {
  SmallVector<Operation *> ops;
  size_t complete = 0;
  auto open = llvm::to_vector(llvm::make_pointer_range(product->getUses()));
  auto canJoin = [&](OpOperand *use) {
    Operation *user = use->getOwner();
    return user->getBlock() == product->getBlock() &&
           (isReshape(user) || isElementwise(*use));
  };
  while (!open.empty() && llvm::all_of(open, canJoin)) {
    Operation *next = (*llvm::min_element(open, [](OpOperand *l, OpOperand *r) {
                        return l->getOwner()->isBeforeInBlock(r->getOwner());
                      }))->getOwner();
    ops.push_back(next);
    llvm::erase_if(open,
                   [&](OpOperand *use) { return use->getOwner() == next; });
    if (open.empty() && !isReshape(next))
      complete = ops.size();
    llvm::append_range(open, llvm::make_pointer_range(next->getUses()));
  }
  ops.truncate(complete);
  return ops;
}
