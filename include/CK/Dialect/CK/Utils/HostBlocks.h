//===- HostBlocks.h - The blocks that the host runs -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_UTILS_HOSTBLOCKS_H
#define CK_DIALECT_CK_UTILS_HOSTBLOCKS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::ck {

/// The blocks of `op`, a function, and the bodies of the loops in them, but not
/// the loops in kernels. An outer block comes before its inner ones.
inline SmallVector<Block *> getHostBlocks(Operation *op) {
  SmallVector<Block *> blocks(llvm::make_pointer_range(op->getRegion(0)));
  for (size_t i = 0; i < blocks.size(); ++i)
    for (scf::ForOp loop : blocks[i]->getOps<scf::ForOp>())
      blocks.push_back(loop.getBody());
  return blocks;
}

/// The ops of those blocks that are an `OpTy`.
template <typename OpTy>
SmallVector<OpTy> getHostOps(Operation *op) {
  SmallVector<OpTy> ops;
  for (Block *block : getHostBlocks(op))
    llvm::append_range(ops, block->getOps<OpTy>());
  return ops;
}

} // namespace mlir::ck

#endif // CK_DIALECT_CK_UTILS_HOSTBLOCKS_H
