//===- RegisterOps.cpp - Ops on tiles in registers ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

LogicalResult wave::verifyFitsKernel(Operation *op, Type type) {
  auto launch = op->getParentOfType<plan::KernelOp>();
  if (!launch || !isTile(type))
    return success();
  Layout layout(type);
  if (int needed = layout.firstThread + layout.getThreadCount();
      needed > int64_t(launch.getThreads()))
    return op->emitOpError("has a layout that needs ")
           << needed << " threads, but its kernel has " << launch.getThreads();
  return success();
}

//===----------------------------------------------------------------------===//
// Tiles in global memory
//===----------------------------------------------------------------------===//

LogicalResult wave::verifyAddress(Operation *op, WindowAttr window,
                                  ValueRange symbols, ValueRange position,
                                  std::array<Value, 2> ends, Value rowOffsets,
                                  Type tile, Type elementType) {
  ArrayRef<kernel::Axis> axes = window.getAxes().getAxes();
  size_t expected =
      llvm::count_if(axes, std::mem_fn(&kernel::Axis::isUniform)) + 2;
  if (position.size() != expected || !llvm::all_equal(position.getTypes()))
    return op->emitOpError("must have a position of ")
           << expected << " values of one type, but has ("
           << position.getTypes() << ")";
  for (Value end : ends)
    if (end && end.getType() != position.front().getType())
      return op->emitOpError("must have ends of its position's type ")
             << position.front().getType() << ", but has " << end.getType();
  Type offsetType = rowOffsets && getElementTypeOrSelf(rowOffsets).isInteger(64)
                        ? getElementTypeOrSelf(rowOffsets)
                        : position.front().getType();
  if (Type column = Layout(tile).drop(1).getType(offsetType);
      rowOffsets && rowOffsets.getType() != column)
    return op->emitOpError("needs row offsets of ")
           << column << ", but has " << rowOffsets.getType();
  if (getElementTypeOrSelf(tile) != getSignlessType(elementType))
    return op->emitOpError("needs a tile of ")
           << getSignlessType(elementType) << ", but has one of "
           << getElementTypeOrSelf(tile);
  return kernel::verifySymbols(op, axes, window.getView().getCoordinates(),
                               symbols.size());
}

LogicalResult wave::verifyAtomic(Operation *op, std::optional<FoldKind> atomic,
                                 Type type) {
  bool isInteger = type.isSignlessInteger(32) || type.isSignlessInteger(64);
  if (!atomic || (atomic == FoldKind::Max && isInteger) ||
      (atomic == FoldKind::Sum && (isInteger || type.isF32() || type.isF64())))
    return success();
  return op->emitOpError("can be an atomic 'sum' of 32 or 64 bits, or 'max' of "
                         "such integers, but is '")
         << stringifyEnum(*atomic) << "' of " << type;
}

LogicalResult LoadOp::verify() {
  return verifyAddress(*this, getType(),
                       getLoadedType(getBuffer().getType(), getType()));
}

LogicalResult IotaOp::verify() {
  return verifyAddress(*this, getType(), IntegerType::get(getContext(), 64));
}

LogicalResult StoreOp::verify() {
  RankedTensorType tile = getTile().getType();
  if (plan::isNibble(tile.getElementType()))
    return emitOpError("cannot store ")
           << tile.getElementType() << ", of which two share a byte";
  return success(
      succeeded(verifyAtomic(*this, getAtomic(), tile.getElementType())) &&
      succeeded(
          verifyAddress(*this, tile, getBuffer().getType().getElementType())));
}

LogicalResult FillOp::verify() {
  return verifyAddress(*this, getType(), getValue().getType());
}

OpFoldResult FillOp::fold(FoldAdaptor) {
  bool hasAll = !llvm::is_contained(getInBounds(), false) && !getRowEnd() &&
                !getColumnEnd() && !getRowOffsets() && !getRows() &&
                !kernel::isBounded(getWindow().getView().getCoordinates());
  return hasAll ? getTile() : OpFoldResult();
}

//===----------------------------------------------------------------------===//
// Tiles in registers
//===----------------------------------------------------------------------===//

LogicalResult wave::MapOp::verifyRegions() {
  Layout layout(getType());
  for (auto [position, input] : llvm::enumerate(getInputs())) {
    Layout other(input.getType());
    if (!layout.sharesThreads(other) || layout.getShape() != other.getShape())
      return emitOpError("input ")
             << position << " must have the result's shape and threads, but is "
             << input.getType() << " for " << getType();
  }
  auto arguments = llvm::map_to_vector(
      getInputs(), [](Value input) { return getElementTypeOrSelf(input); });
  return kernel::verifyBody<wave::YieldOp>(*this, "body", *getBody(), arguments,
                                           getType().getElementType());
}

LogicalResult RescaleOp::verify() {
  Layout layout(getType()), factors(getFactors().getType());
  Type element = getType().getElementType();
  if (!isa<FloatType>(element) ||
      element != getElementTypeOrSelf(getFactors()) ||
      (factors != layout.collapse(0) && factors != layout.collapse(1)))
    return emitOpError("needs floats of one type, and a factor for each of a "
                       "thread's rows or columns, but has ")
           << getOperandTypes();
  return success();
}

LogicalResult FlipSignOp::verify() {
  if (!getType().getElementType().isInteger(8))
    return emitOpError("needs a tile of 'i8', but has one of ")
           << getType().getElementType();
  return success();
}

LogicalResult SliceOp::verify() {
  Layout whole(getTile().getType()), part(getType());
  bool isValid = getType().getElementType() == getElementTypeOrSelf(getTile());
  for (int side : {0, 1}) {
    int every = side == 1 ? getEvery() : 1;
    int origin = getOrigin()[side], extent = part.getShape()[side] * every;
    isValid &= origin >= 0 && origin % extent < every &&
               origin / extent * extent <= whole.getShape()[side] - extent;
    for (int thread : llvm::seq(whole.getThreadCount()))
      isValid &= whole.getPointOfThread(thread)[side] ==
                 part.getPointOfThread(thread)[side] * every;
  }
  if (!isValid)
    return emitOpError(
               "must take an aligned part with the same threads, but takes ")
           << getType() << " at [" << getOrigin() << "] of "
           << getTile().getType();
  return success();
}

LogicalResult TransposeOp::verify() {
  Type swapped = Layout(getTile().getType())
                     .transpose()
                     .getType(getElementTypeOrSelf(getTile()));
  if (getType() != swapped)
    return emitOpError("must give ") << swapped << ", but gives " << getType();
  return success();
}

LogicalResult ExtractOp::verify() {
  if (getTile().getType().getNumElements() != 1)
    return emitOpError("needs a tile of 1 by 1, but has ")
           << getTile().getType();
  return success();
}

LogicalResult BroadcastOp::verify() {
  Layout from(getTile().getType()), to(getType());
  auto isValid = [&](int side) {
    auto isPartial = [&](const Layout &layout) {
      return layout.collapse(side).getRegisterCount() ==
             layout.getRegisterCount();
    };
    if (from.sides[side].empty())
      return true;
    if (isPartial(from) && isPartial(to) &&
        getThreadBits(from, side) == getThreadBits(to, side))
      return true;
    return from.getShape()[side] == to.getShape()[side] &&
           isPartial(from) >= isPartial(to) &&
           from.drop(1 - side).sharesThreads(to.drop(1 - side));
  };
  if (getType().getElementType() != getElementTypeOrSelf(getTile()) ||
      !isValid(0) || !isValid(1))
    return emitOpError("must leave each element with its threads, but makes ")
           << getType() << " of " << getTile().getType();
  return success();
}
