//===- Fusion.h - The parts of a ck_kernel.fusion ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_FUSION_H
#define CK_DIALECT_KERNEL_IR_FUSION_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/Kernel/IR/Kernel.h"

namespace mlir::ck::kernel {

/// The positions of `map`'s operands that have all indices of its result.
SmallVector<unsigned> findFullOperands(ck::MapOp map);

/// The einsum term of a GEMM's, a convolution's or an attention's result. Any
/// other op is no anchor of a fusion.
std::optional<std::string> getAnchorTerm(Operation *op);
/// Whether tiles can hold all that `op` and its scalar code compute with.
bool fitsTiles(Operation *op);
/// Whether the kernel of `anchor` can run the scalar code of `consumer`.
bool canFollow(Operation *anchor, Operation *consumer);

/// Moves `ops` into the empty region of `fusion`, whose results then stand for
/// their values `stored`.
void fillFusion(Operation *fusion, ArrayRef<Operation *> ops,
                ValueRange stored);

/// The tensors that a fused kernel computes, each with its einsum term in the
/// indices of the anchor's result.
using FusedTensors = DenseMap<Value, std::string>;

/// An op that can run in the anchor's epilogue: a map, or a reduction that is
/// one but for the maximum of everything.
struct Consumer {
  /// Fails unless `op` reads one of `tensors`, and each only at the element
  /// that it writes.
  static std::optional<Consumer> get(Operation *op,
                                     const FusedTensors &tensors);

  /// The results that have an element for each of the anchor's.
  ValueRange getTensors() const {
    return op->getResults().drop_back(isa<ck::ReduceOp>(op));
  }
  void addTensors(FusedTensors &tensors) const;

  Operation *op;
  SmallVector<Value> inputs;
  /// In the indices of the anchor's result.
  Terms terms;
};

/// Reads a verified `ck_kernel.fusion`, and any other op as a fusion of itself.
struct FusedOps {
  explicit FusedOps(Operation *op);

  /// The map that computes `operand` on its way into the anchor, or null.
  ck::MapOp getPrologue(Value operand) const;
  /// The ops after the anchor, whose result has the einsum term `term`.
  SmallVector<Consumer, 0> getConsumers(StringRef term) const;
  /// The value by which other ops know `tensor`, or null if it never reaches
  /// memory.
  Value getStored(Value tensor) const;

  FusionOp fusion;
  Operation *anchor;
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_FUSION_H
