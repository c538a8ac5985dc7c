//===- Destinations.h - Where tensors are best computed ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_DESTINATIONS_H
#define CK_LIB_CONVERSION_CKTOKERNEL_DESTINATIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::ck {

/// Finds for each tensor the op in whose result's memory it can be computed,
/// which then need not copy it: a return or a yield, a concatenation, an update
/// of it or by it, or a reshape on the way to one of those.
class Destinations {
public:
  explicit Destinations(func::FuncOp function);

  /// The use that is the destination of `tensor`, or null.
  OpOperand *get(Value tensor) const {
    return tensors.lookup(tensor).destination;
  }
  /// Whether `writer` may put `tensor` at its destination. If that is a result
  /// which may share an argument's buffer, no later op must read the argument.
  bool allowsWrite(Value tensor, Operation *writer) const;
  /// The axis that convolutions would have fastest in memory, if it is not the
  /// last.
  std::optional<unsigned> getChannelAxis(Value tensor) const {
    return tensors.lookup(tensor).channels;
  }

  /// If `use` is a tensor that an op updates, the result by which the
  /// host's block knows the update.
  static Value getUpdated(OpOperand &use);

private:
  struct Tensor {
    OpOperand *destination = nullptr;
    /// The positions of the last op that reads it or a view of it, and of the
    /// first that overwrites its destination.
    int lastRead = 0, overwrite = INT_MAX;
    /// The argument that its destination may share, and whether only reshapes
    /// lead there.
    Value aliased;
    bool isReturned = false;
    std::optional<unsigned> channels;
  };

  int getPosition(Operation *op) const {
    return positions.contains(op) ? positions.at(op)
                                  : getPosition(op->getParentOp());
  }
  void analyze(Block &block);
  void findLastRead(Value tensor);
  void chooseDestination(Value tensor);
  void chooseChannels(Value tensor);

  DenseMap<Operation *, int> positions;
  DenseMap<Value, Tensor> tensors;
};

/// Whether the result of `op` has the elements of its first operand, in their
/// row-major order.
bool keepsOrder(Operation *op);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_DESTINATIONS_H
