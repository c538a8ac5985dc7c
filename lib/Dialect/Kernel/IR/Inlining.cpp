//===- Inlining.cpp - Copying a kernel's scalar code ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Inlining.h"

#include "CK/Dialect/Kernel/IR/Kernel.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

Elements kernel::inlineBody(OpBuilder &b, Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// `wanted` and all that leads to it, short of what folds take.
static SetVector<Value> findSlice(Block &body, ValueRange wanted) {
  SetVector<Value> slice(wanted.begin(), wanted.end());
  for (size_t i = 0; i < slice.size(); ++i)
    if (Operation *op = slice[i].getDefiningOp();
        op && op->getBlock() == &body && !isa<kernel::FoldOp>(op))
      slice.insert_range(op->getOperands());
  return slice;
}

SmallVector<Value> kernel::findSources(Block &body, ValueRange wanted) {
  return llvm::filter_to_vector(findSlice(body, wanted), [&](Value value) {
    return value.getParentBlock() == &body &&
           (isa<BlockArgument>(value) || value.getDefiningOp<kernel::FoldOp>());
  });
}

Elements kernel::inlineSlice(OpBuilder &b, Block &body, ValueRange wanted,
                             IRMapping mapping) {
  SetVector<Value> slice = findSlice(body, wanted);
  for (Operation &op : body)
    if (!isa<kernel::FoldOp>(op) &&
        llvm::any_of(op.getResults(),
                     [&](Value value) { return slice.contains(value); }))
      b.clone(op, mapping);
  return llvm::map_to_vector(
      wanted, [&](Value value) { return mapping.lookupOrDefault(value); });
}
