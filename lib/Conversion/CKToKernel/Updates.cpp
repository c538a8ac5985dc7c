//===- Updates.cpp - Tensors inside other tensors -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Storages.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;

FailureOr<SmallVector<Int>>
ck::getConcatenatedShape(ImplicitLocOpBuilder &b, tensor::ConcatOp op,
                         ArrayRef<SmallVector<Int>> parts) {
  SmallVector<Int> shape = parts.front();
  for (ArrayRef<Int> part : parts.drop_front()) {
    for (auto [axis, extent, own] : llvm::enumerate(shape, part)) {
      if (axis == op.getDim())
        extent = extent + own;
      else if (failed(addCheck(b, isEqual(extent, own),
                               "concatenated tensors must agree along axis " +
                                   Twine(axis) + ", but have {} and {}",
                               {extent, own})))
        return failure();
    }
  }
  if (failed(checkStaticExtents(b, op, shape)))
    return failure();
  return shape;
}

LogicalResult Storages::addConcat(tensor::ConcatOp op) {
  FailureOr<SmallVector<Int>> shape = getConcatenatedShape(
      b, op, llvm::map_to_vector(op.getInputs(), [&](Value part) {
        return get(part).extents;
      }));
  FailureOr<Storage> whole =
      succeeded(shape) ? addComputed(op, *shape) : FailureOr<Storage>();
  if (failed(whole))
    return failure();
  Int offset = 0;
  for (OpOperand &use : op->getOpOperands()) {
    const Storage &part = get(use.get());
    Int size = part.extents[op.getDim()];
    if (!isPlaced(use))
      copy(part, whole->narrow(b, op.getDim(), offset, size));
    offset = offset + size;
  }
  return success();
}

FailureOr<Storage> Storages::addUpdated(Value tensor, OpOperand &initial) {
  if (storages.contains(tensor))
    return get(tensor);
  Storage from = get(initial.get());
  FailureOr<Storage> storage = addComputed(tensor, from.extents);
  if (succeeded(storage) && from.buffer && !isPlaced(initial))
    copy(from, *storage, isa<BlockArgument>(initial.get()));
  return storage;
}

LogicalResult Storages::addInsertion(tensor::InsertSliceOp op) {
  FailureOr<Storage> whole = addUpdated(op, op.getDestMutable());
  FailureOr<Storage> part = succeeded(whole)
                                ? slice(op, op.getDroppedDims(), *whole)
                                : FailureOr<Storage>();
  if (failed(part))
    return failure();
  const Storage &source = get(op.getSource());
  for (auto [size, extent] : llvm::zip_equal(part->extents, source.extents))
    if (failed(addCheck(b, isEqual(size, extent),
                        "a slice of {} elements cannot take {}",
                        {size, extent})))
      return failure();
  if (!isPlaced(op.getSourceMutable()))
    copy(source, *part);
  return success();
}

//===----------------------------------------------------------------------===//
// Room at a destination
//===----------------------------------------------------------------------===//

FailureOr<Storage> Storages::findRoomInReshape(Operation *op,
                                               ArrayRef<Int> extents) {
  Value result = op->getResult(0);
  // A packed result has any shape.
  SmallVector<Value> views = {result};
  OpOperand *last = destinations.get(result);
  for (; keepsOrder(last->getOwner()); last = destinations.get(views.back()))
    views.push_back(last->getOwner()->getResult(0));
  if (isa<func::ReturnOp>(last->getOwner()) &&
      !function.getResultAttr(last->getOperandNumber(),
                              CKDialect::kLayoutAttrName)) {
    placed.insert_range(views);
    return getResultStorage(last->getOperandNumber(), extents);
  }

  if (isa<tensor::CastOp>(op))
    return reserve(result, extents);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
      collapse && !getShapeOf(result).empty()) {
    SmallVector<ReassociationIndices, 4> groups =
        collapse.getReassociationIndices();
    FailureOr<Storage> room = reserve(
        result,
        Storage{{}, SmallVector<Int>(extents), {}}.merge(groups)->extents);
    for (const ReassociationIndices &group : groups)
      if (succeeded(room))
        room = room->split(group[0], extents.slice(group[0], group.size()));
    return room;
  }
  auto expand = dyn_cast<tensor::ExpandShapeOp>(op);
  if (!expand || extents.empty())
    return Storage();
  SmallVector<Int> shape(getShapeOf(result));
  for (auto [extent, group] :
       llvm::zip_equal(extents, expand.getReassociationIndices())) {
    MutableArrayRef<Int> parts =
        MutableArrayRef(shape).slice(group[0], group.size());
    Int *open = llvm::find_if(
        parts, [](Int part) { return part.is(ShapedType::kDynamic); });
    if (open == parts.end())
      continue;
    *open = 1;
    if (llvm::any_of(parts, [](Int part) { return part.getConstant() < 1; }))
      return Storage();
    *open = extent / getProduct(parts);
  }
  FailureOr<Storage> room = reserve(result, shape);
  if (failed(room))
    return failure();
  Storage view =
      room->merge(expand.getReassociationIndices()).value_or(Storage());
  view.extents.assign(extents.begin(), extents.end());
  return view;
}

FailureOr<Storage> Storages::findRoomInConcat(OpOperand &use,
                                              ArrayRef<Int> extents) {
  auto op = cast<tensor::ConcatOp>(use.getOwner());
  unsigned axis = op.getDim();
  SmallVector<Int> shape(extents);
  Int offset = shape[axis] = 0;
  for (OpOperand &part : op->getOpOperands()) {
    if (&part == &use)
      offset = shape[axis];
    Int size = part.get() == use.get()         ? extents[axis]
               : storages.contains(part.get()) ? get(part.get()).extents[axis]
                                               : getShapeOf(part.get())[axis];
    if (size.is(ShapedType::kDynamic))
      return Storage();
    shape[axis] = shape[axis] + size;
  }
  FailureOr<Storage> whole = reserve(op, shape);
  if (failed(whole))
    return failure();
  return whole->narrow(b, axis, offset, extents[axis]);
}

FailureOr<Storage> Storages::findRoom(OpOperand &use, ArrayRef<Int> extents) {
  Operation *user = use.getOwner();
  if (isa<func::ReturnOp>(user))
    return getResultStorage(use.getOperandNumber(), extents);
  if (Value updated = Destinations::getUpdated(use))
    return reserve(updated, extents);
  if (isa<tensor::ConcatOp>(user))
    return findRoomInConcat(use, extents);
  auto insert = dyn_cast<tensor::InsertSliceOp>(user);
  if (!insert)
    return findRoomInReshape(user, extents);

  // The slice's place must be known by now.
  for (Value operand : insert->getOperands().drop_front(2))
    if (Operation *op = operand.getDefiningOp();
        op && !matchPattern(op, m_Constant()) &&
        !op->isBeforeInBlock(&*b.getInsertionPoint()))
      return Storage();
  // Nothing else reads the argument, so the update may be made now.
  llvm::SaveAndRestore<Operation *> early(writer, insert);
  FailureOr<Storage> updated = addUpdated(insert, insert.getDestMutable());
  FailureOr<Storage> part =
      succeeded(updated) ? slice(insert, insert.getDroppedDims(), *updated)
                         : FailureOr<Storage>();
  if (succeeded(part))
    part->extents.assign(extents.begin(), extents.end());
  return part;
}
