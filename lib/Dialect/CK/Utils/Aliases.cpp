//===- Aliases.cpp - Results that share a buffer --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Aliases.h"

#include "CK/Dialect/CK/IR/Indexing.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

static SmallVector<IntegerAttr> getAliases(Operation *op) {
  SmallVector<IntegerAttr> aliases;
  if (auto function = dyn_cast_if_present<FunctionOpInterface>(op))
    for (unsigned result : llvm::seq(function.getNumResults()))
      if (auto alias = function.getResultAttrOfType<IntegerAttr>(
              result, ck::CKDialect::kAliasAttrName))
        aliases.push_back(alias);
  return aliases;
}

bool ck::isAliasedArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument &&
         llvm::any_of(getAliases(argument.getOwner()->getParentOp()),
                      [&](IntegerAttr alias) {
                        return alias.getValue() == argument.getArgNumber();
                      });
}

bool ck::hasAliasedArgument(Operation *function) {
  return !getAliases(function).empty();
}

static bool isReturnedWithAlias(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto end = dyn_cast<func::ReturnOp>(user))
    return end.getParentOp().getResultAttr(use.getOperandNumber(),
                                           ck::CKDialect::kAliasAttrName) !=
           nullptr;
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ReshapeOp>(user) &&
         llvm::any_of(user->getUses(), isReturnedWithAlias);
}

bool ck::isAliasedWriter(Operation *op) {
  return !isa<ScatterOp>(op) &&
         !isa_and_present<tensor::TensorDialect>(op->getDialect()) &&
         llvm::any_of(op->getUses(), isReturnedWithAlias);
}

bool ck::hasAliasedWriter(Operation *first, Operation *last) {
  return first->getBlock() != last->getBlock() ||
         (hasAliasedArgument(first->getParentOp()) &&
          std::any_of(first->getIterator(), last->getIterator(),
                      [](Operation &op) { return isAliasedWriter(&op); }));
}
