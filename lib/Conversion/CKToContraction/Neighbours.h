//===- Neighbours.h - What a product's kernel takes in ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOCONTRACTION_NEIGHBOURS_H
#define CK_LIB_CONVERSION_CKTOCONTRACTION_NEIGHBOURS_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::ck {

/// Finds the ops that need no kernel of their own although they are no part of
/// a product's epilogue: maps that make its operands, and further readers of
/// its result.
class Neighbours {
public:
  /// Moves each product down to its followers.
  explicit Neighbours(func::FuncOp function);

  /// Whether a product's kernel computes `op`.
  bool isTakenIn(Operation *op) const {
    return prologues.contains(op) || following.contains(op);
  }

  /// The map that makes `operand` on its way into the product, or null.
  MapOp getPrologue(Value operand) const;

  /// A map of a product's result, or a reduction that is one but for a maximum.
  struct Follower {
    /// The results that have an element for each of the product's.
    ValueRange getTensors() const {
      return op->getResults().drop_back(isa<ReduceOp>(op));
    }

    Operation *op;
    SmallVector<Value> inputs;
    /// In the letters of the product.
    Terms terms;
  };
  ArrayRef<Follower> getFollowers(Operation *product) const;

  /// Whether other kernels or the caller read `tensor`, which is the result of
  /// `product` or of one of its followers.
  bool isStored(Value tensor, Operation *product) const;

private:
  /// Whether the kernel of `product` stays within its limits with `op` too.
  bool hasRoomFor(Operation *product, Operation *op) const;
  void findPrologues(ProductOpInterface product);
  void findFollowers(Operation *product, StringRef term);

  DenseSet<Operation *> prologues, following;
  DenseMap<Operation *, SmallVector<Follower, 0>> followers;
};

/// The position of the first of `map`'s operands that has all its letters.
std::optional<unsigned> findFullOperand(MapOp map);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOCONTRACTION_NEIGHBOURS_H
