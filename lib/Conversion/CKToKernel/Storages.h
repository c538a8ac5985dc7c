//===- Storages.h - A buffer for every tensor -------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H
#define CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H

#include "Destinations.h"
#include "Letters.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::ck {

/// Knows where each tensor of a function lives. A tensor is computed at its
/// destination if it has one, and reshapes and slices are views wherever
/// strides allow.
class Storages {
public:
  Storages(func::FuncOp function, ImplicitLocOpBuilder &b)
      : function(function), b(b), destinations(function) {}

  LogicalResult addArgument(BlockArgument argument);
  /// Handles a constant, a cast, a reshape or a slice. Other ops are an error.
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
  FailureOr<Storage> addUpdated(Value tensor, OpOperand &initial);
  /// Notes the extents of `op`, which has no buffer.
  LogicalResult addEmpty(tensor::EmptyOp op);
  /// These copy the parts that are not in their places yet.
  LogicalResult addConcat(tensor::ConcatOp op);
  LogicalResult addInsertion(tensor::InsertSliceOp op);
  LogicalResult addReturn(func::ReturnOp op);
  /// A tensor that a loop carries has one place, for all iterations and for the
  /// result. The yield copies there what was not computed there.
  LogicalResult addLoop(scf::ForOp op);
  LogicalResult addYield(scf::YieldOp op);

  const Storage &get(Value tensor) const { return storages.at(tensor); }

private:
  FailureOr<Storage> getCallerStorage(Value buffer, ArrayRef<Int> extents,
                                      Attribute layout, const Twine &name);
  FailureOr<Storage> getResultStorage(unsigned index, ArrayRef<Int> extents);
  /// `isWhole` says that `from` is an argument as it is, and `to` all of a
  /// tensor.
  void copy(const Storage &from, const Storage &to, bool isWhole = false);
  /// A copy in the workspace.
  FailureOr<Storage> duplicate(const Storage &storage);
  FailureOr<Storage> reshape(const Storage &source, ArrayRef<Int> extents);
  FailureOr<Storage> slice(OffsetSizeAndStrideOpInterface op,
                           const llvm::SmallBitVector &isDropped,
                           Storage whole);
  FailureOr<Storage> getView(Operation *op);

  /// The memory of `tensor`, which may be asked for before it is computed.
  FailureOr<Storage> reserve(Value tensor, ArrayRef<Int> extents);
  /// The memory that the owner of `use` has for it. The buffer is null if that
  /// cannot be known yet, or is no view.
  FailureOr<Storage> findRoom(OpOperand &use, ArrayRef<Int> extents);
  FailureOr<Storage> findRoomInReshape(Operation *op, ArrayRef<Int> extents);
  FailureOr<Storage> findRoomInConcat(OpOperand &use, ArrayRef<Int> extents);
  /// Whether the operand of `use` lies in that memory.
  bool isPlaced(OpOperand &use) const {
    return placed.contains(use.get()) && destinations.get(use.get()) == &use;
  }

  func::FuncOp function;
  ImplicitLocOpBuilder &b;
  Destinations destinations;
  DenseMap<Value, Storage> storages, reserved;
  /// The op whose memory is being found, unless that is the one at `b`.
  Operation *writer = nullptr;
  /// The tensors that are at their destinations.
  DenseSet<Value> placed;
};

/// These refuse a tensor that kernels cannot take, or that is too large.
LogicalResult checkType(Location loc, Type type);
LogicalResult checkSize(ImplicitLocOpBuilder &b, const Storage &storage);
/// Checks that none of `sizes` is negative.
LogicalResult appendExtents(ImplicitLocOpBuilder &b,
                            ArrayRef<OpFoldResult> sizes,
                            SmallVectorImpl<Int> &extents);
/// Checks `extents` against the static ones of `result`, and takes those.
LogicalResult checkStaticExtents(ImplicitLocOpBuilder &b, Value result,
                                 MutableArrayRef<Int> extents);

/// Checks the shapes of the parts of `op`, and returns that of its result.
FailureOr<SmallVector<Int>>
getConcatenatedShape(ImplicitLocOpBuilder &b, tensor::ConcatOp op,
                     ArrayRef<SmallVector<Int>> parts);

/// Fewer channels than this make no wide access, or are a stencil's.
constexpr int64_t kLeastChannels = 16;

inline Int getProduct(ArrayRef<Int> extents) {
  return llvm::accumulate(extents, Int(1), std::multiplies<>());
}

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_STORAGES_H
