//===- Updates.cpp - Tensors inside other tensors -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Storages.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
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
  if (failed(storage) || !from.buffer || isPlaced(initial))
    return storage;
  // Within a loop, a carried tensor may be updated where it is.
  if (plan::getBase(from.buffer) == plan::getBase(storage->buffer)) {
    if (isa<BlockArgument>(initial.get()) && from.buffer == storage->buffer &&
        isa<scf::YieldOp>(destinations.get(tensor)->getOwner()))
      return storage;
    FailureOr<Storage> saved = duplicate(from);
    if (failed(saved))
      return failure();
    from = *saved;
  }
  copy(from, *storage, isa<BlockArgument>(initial.get()));
  return storage;
}

FailureOr<Storage> Storages::duplicate(const Storage &storage) {
  FailureOr<Storage> room = allocate(
      cast<plan::BufferType>(storage.buffer.getType()).getElementType(),
      storage.extents);
  if (succeeded(room))
    copy(storage, *room);
  return room;
}

LogicalResult Storages::addLoop(scf::ForOp op) {
  for (auto [initial, argument, result] : llvm::zip_equal(
           op.getInitArgsMutable(), op.getRegionIterArgs(), op.getResults())) {
    // The two loops of a branch share a buffer, which the first may not write.
    Value from = initial.get();
    bool continues = from.getDefiningOp<scf::ForOp>() && from.hasOneUse() &&
                     reserved.contains(from) && !placed.contains(from);
    FailureOr<Storage> storage = Destinations::getUpdated(initial) && !continues
                                     ? addUpdated(result, initial)
                                     : get(from);
    if (failed(storage))
      return failure();
    storages[argument] = *storage;
    storages[result] = *storage;
  }
  return success();
}

LogicalResult Storages::addYield(scf::YieldOp op) {
  SmallVector<std::pair<Storage, Storage>, 0> copies;
  for (auto [use, argument] : llvm::zip(
           op->getOpOperands(), op->getBlock()->getArguments().drop_front())) {
    const Storage &from = get(use.get()), &to = get(argument);
    for (auto [now, before] : llvm::zip_equal(from.extents, to.extents))
      if (failed(addCheck(b, isEqual(now, before),
                          "a tensor that a loop carries must keep its shape, "
                          "but an extent of {} becomes {}",
                          {before, now})))
        return failure();
    if (use.get() != argument && !isPlaced(use))
      copies.emplace_back(from, to);
  }
  // The carried tensors may trade places.
  for (Storage &from : llvm::make_first_range(copies)) {
    if (llvm::none_of(llvm::make_second_range(copies), [&](const Storage &to) {
          return plan::getBase(to.buffer) == plan::getBase(from.buffer);
        }))
      continue;
    FailureOr<Storage> saved = duplicate(from);
    if (failed(saved))
      return failure();
    from = *saved;
  }
  for (auto &[from, to] : copies)
    copy(from, to);
  return success();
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
  if (isa<scf::YieldOp>(user)) {
    Storage room =
        get(user->getBlock()->getArgument(use.getOperandNumber() + 1));
    room.extents.assign(extents.begin(), extents.end());
    return room;
  }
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
