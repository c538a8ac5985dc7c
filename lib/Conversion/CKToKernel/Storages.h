//===- Storages.h - A buffer for every tensor -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H
#define CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H

#include "Letters.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::ck {

/// Knows where each tensor of a function lives. What is returned is computed in
/// the caller's buffer, and reshapes are views wherever strides allow.
class Storages {
public:
  Storages(func::FuncOp function, ImplicitLocOpBuilder &b);

  LogicalResult addArgument(BlockArgument argument);
  /// Handles a constant, a cast or a reshape. Other ops are an error.
  LogicalResult addView(Operation *op);
  /// Makes `op` a view, if it only reads an argument or a constant of i8 as ui8
  /// or the reverse.
  bool addSignCast(MapOp op);
  /// Makes `op` a view, if it transposes a type that kernels do not write.
  bool addTranspose(MapOp op);
  /// Takes room in the workspace.
  FailureOr<Storage> allocate(Type elementType, ArrayRef<Int> extents);
  /// Finds room for what a kernel computes.
  FailureOr<Storage> addComputed(Value tensor, ArrayRef<Int> extents);
  /// The same for a tensor that starts as `initial`.
  FailureOr<Storage> addUpdated(Value tensor, Value initial);
  /// Notes the extents of `op`, which has no buffer.
  LogicalResult addEmpty(tensor::EmptyOp op);
  /// Returns the caller's buffers, and copies to them what is not there yet.
  LogicalResult addReturn(func::ReturnOp op);

  const Storage &get(Value tensor) const { return storages.at(tensor); }

private:
  FailureOr<Storage> getCallerStorage(Value buffer, ArrayRef<Int> extents,
                                      Attribute layout, const Twine &name);
  FailureOr<Storage> getResultStorage(unsigned index, ArrayRef<Int> extents);
  void copy(const Storage &from, const Storage &to);
  FailureOr<Storage> reshape(const Storage &source, ArrayRef<Int> extents);
  FailureOr<Storage> getView(Operation *op);

  func::FuncOp function;
  ImplicitLocOpBuilder &b;
  DenseMap<Value, Storage> storages;
  /// The tensors that are computed straight into a result.
  DenseMap<Value, unsigned> resultIndices;
};

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H
