//===- Views.cpp - Tensors that take no memory of their own ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Storages.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

/// The one stride that walks all the given axes, if that is known to exist.
static std::optional<Int> getCommonStride(ArrayRef<Int> extents,
                                          ArrayRef<Int> strides) {
  std::optional<Int> fastest;
  Int next = 0;
  for (auto [extent, stride] :
       llvm::reverse(llvm::zip_equal(extents, strides))) {
    if (extent.is(1))
      continue;
    if (fastest && !isEqual(stride, next).is(1))
      return std::nullopt;
    fastest = fastest.value_or(stride);
    next = stride * extent;
  }
  return fastest.value_or(0);
}

static void appendStrides(SmallVector<Int> &strides, ArrayRef<Int> extents,
                          Int fastest) {
  for (size_t axis : llvm::seq(extents.size()))
    strides.push_back(fastest * getProduct(extents.drop_front(axis + 1)));
}

SmallVector<Int> Storage::getStrides() const {
  SmallVector<Int> packed;
  if (!strides)
    appendStrides(packed, extents, 1);
  return strides.value_or(packed);
}

Storage Storage::narrow(ImplicitLocOpBuilder &b, unsigned axis, Int offset,
                        Int size, Int step) const {
  if (offset.is(0) && step.is(1) && isEqual(size, extents[axis]).is(1))
    return *this;
  Storage view = {buffer, extents, getStrides()};
  Int &stride = (*view.strides)[axis];
  view.buffer = plan::createOffset(b, buffer, offset * stride);
  view.extents[axis] = size;
  stride = stride * step;
  // Kernels see which axes of a packed tensor are contiguous, at any size.
  if (!strides && step.is(1) &&
      getProduct(ArrayRef(extents).take_front(axis)).is(1))
    view.strides.reset();
  return view;
}

std::optional<Storage> Storage::merge(size_t first, size_t count) const {
  auto replace = [&](SmallVector<Int> &list, Int merged) {
    list.insert(list.erase(list.begin() + first, list.begin() + first + count),
                merged);
  };
  Storage view = *this;
  ArrayRef<Int> parts = ArrayRef(extents).slice(first, count);
  replace(view.extents, getProduct(parts));
  if (!strides)
    return view;
  std::optional<Int> stride =
      getCommonStride(parts, ArrayRef(*strides).slice(first, count));
  if (!stride)
    return std::nullopt;
  replace(*view.strides, *stride);
  return view;
}

std::optional<Storage>
Storage::merge(ArrayRef<ReassociationIndices> groups) const {
  std::optional<Storage> view =
      groups.empty() ? Storage{buffer, {}, std::nullopt} : *this;
  for (auto [axis, group] : llvm::enumerate(groups))
    if (view)
      view = view->merge(axis, group.size());
  return view;
}

Storage Storage::split(size_t axis, ArrayRef<Int> parts) const {
  auto replace = [&](SmallVector<Int> &list, ArrayRef<Int> entries) {
    list.insert(list.erase(list.begin() + axis), entries.begin(),
                entries.end());
  };
  Storage view = *this;
  replace(view.extents, parts);
  if (strides) {
    SmallVector<Int> own;
    appendStrides(own, parts, (*strides)[axis]);
    replace(*view.strides, own);
  }
  return view;
}

FailureOr<Storage> Storages::slice(OffsetSizeAndStrideOpInterface op,
                                   const llvm::SmallBitVector &isDropped,
                                   Storage whole) {
  bool isNibbles = plan::isNibble(
      cast<plan::BufferType>(whole.buffer.getType()).getElementType());
  for (auto [axis, first, count, distance] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Int offset = Int::of(b, first), size = Int::of(b, count),
        step = Int::of(b, distance), extent = whole.extents[axis];
    // In this form nothing overflows.
    Int isInside =
        isAtMost(0, offset) && isAtMost(0, size) && isAtMost(1, step) &&
        isAtMost(offset, extent) &&
        isAtMost(size, ceilDiv(max(extent - max(offset, 0), 0), max(step, 1)));
    if (offset.is(0) && step.is(1) && isEqual(size, extent).is(1))
      continue;
    if (failed(addCheck(b, isInside,
                        "a slice of {} elements from {} on, {} apart, must lie "
                        "within the {} of axis " +
                            Twine(axis),
                        {size, offset, step, extent})) ||
        (isNibbles &&
         failed(addCheck(b, isEqual(offset * whole.getStrides()[axis] % 2, 0),
                         "a slice of 4-bit elements must start at a whole "
                         "byte, but starts at {} along axis " +
                             Twine(axis),
                         offset))))
      return failure();
    whole = whole.narrow(b, axis, offset, size, step);
  }
  for (int axis = isDropped.find_last(); axis >= 0;
       axis = isDropped.find_prev(axis)) {
    whole.extents.erase(whole.extents.begin() + axis);
    if (whole.strides)
      whole.strides->erase(whole.strides->begin() + axis);
  }
  return whole;
}

FailureOr<Storage> Storages::reshape(const Storage &source,
                                     ArrayRef<Int> extents) {
  Storage view = {source.buffer, SmallVector<Int>(extents), std::nullopt};
  if (!source.strides)
    return view;
  if (std::optional<Int> stride =
          getCommonStride(source.extents, *source.strides)) {
    appendStrides(view.strides.emplace(), extents, *stride);
    return view;
  }
  FailureOr<Storage> packed =
      allocate(cast<plan::BufferType>(source.buffer.getType()).getElementType(),
               source.extents);
  if (failed(packed))
    return failure();
  copy(source, *packed);
  view.buffer = packed->buffer;
  return view;
}

static LogicalResult checkElementCount(ImplicitLocOpBuilder &b, Int count,
                                       ArrayRef<Int> extents) {
  for (Int extent : extents)
    if (failed(addCheck(b, isAtMost(0, extent),
                        "a reshape's extents must be at least 0, but one is {}",
                        extent)))
      return failure();
  Int product = getProduct(extents);
  return addCheck(b, isEqual(count, product),
                  "a reshape must keep its {} elements, but has {}",
                  {count, product});
}

static FailureOr<SmallVector<Int>> getShapeOperand(ImplicitLocOpBuilder &b,
                                                   tensor::ReshapeOp op) {
  SmallVector<Int> extents;
  DenseIntElementsAttr constant;
  if (matchPattern(op.getShape(), m_Constant(&constant)))
    for (const APInt &extent : constant)
      extents.push_back(extent.getSExtValue());
  else if (auto list = op.getShape().getDefiningOp<tensor::FromElementsOp>())
    for (Value extent : list.getElements())
      extents.push_back(Int(b, extent).castTo(b.getIndexType()));
  else
    return op.emitOpError(
        "needs a constant or 'tensor.from_elements' as shape");
  return extents;
}

FailureOr<Storage> Storages::getView(Operation *op) {
  using Result = FailureOr<Storage>;
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::ConstantOp constant) -> Result {
        auto value = cast<ElementsAttr>(constant.getValue());
        Storage storage = {{}, SmallVector<Int>(type.getShape()), std::nullopt};
        if (auto splat = dyn_cast<SplatElementsAttr>(value)) {
          value = splat.resizeSplat(type.clone(ArrayRef<int64_t>()));
          storage.strides.emplace(type.getRank(), Int(0));
        }
        storage.buffer = plan::ConstantOp::create(
            b, plan::BufferType::get(type.getElementType()), value);
        return storage;
      })
      .Case([&](tensor::SplatOp splat) -> Result {
        Attribute value;
        if (!matchPattern(splat.getInput(), m_Constant(&value)))
          return splat.emitOpError("cannot fill a tensor of this type");
        Storage storage = {
            plan::ConstantOp::create(
                b, plan::BufferType::get(type.getElementType()),
                DenseElementsAttr::get(type.clone(ArrayRef<int64_t>()), value)),
            {},
            SmallVector<Int>(type.getRank(), 0)};
        if (failed(appendExtents(
                b, getMixedValues(type.getShape(), splat.getDynamicSizes(), b),
                storage.extents)))
          return failure();
        return storage;
      })
      .Case([&](tensor::ExtractSliceOp part) {
        return slice(part, part.getDroppedDims(), get(part.getSource()));
      })
      .Case(
          [&](tensor::CastOp cast) -> Result { return get(cast.getSource()); })
      .Case([&](tensor::ExpandShapeOp expand) -> Result {
        const Storage &source = get(expand.getSrc());
        Storage view = {source.buffer, {}, std::nullopt};
        for (OpFoldResult extent : expand.getMixedOutputShape())
          view.extents.push_back(isa<Value>(extent)
                                     ? Int(b, cast<Value>(extent))
                                     : Int(*getConstantIntValue(extent)));
        if (source.strides && !source.extents.empty())
          view.strides.emplace();
        for (auto [axis, group] :
             llvm::enumerate(expand.getReassociationIndices())) {
          auto parts = ArrayRef(view.extents).slice(group[0], group.size());
          if (failed(checkElementCount(b, source.extents[axis], parts)))
            return failure();
          if (view.strides)
            appendStrides(*view.strides, parts, (*source.strides)[axis]);
        }
        return view;
      })
      .Case([&](tensor::CollapseShapeOp collapse) -> Result {
        const Storage &source = get(collapse.getSrc());
        if (std::optional<Storage> view =
                source.merge(collapse.getReassociationIndices()))
          return *view;
        if (isPlaced(collapse.getSrcMutable()))
          return reserved.at(collapse);
        return reshape(source, Storage{{}, source.extents, {}}
                                   .merge(collapse.getReassociationIndices())
                                   ->extents);
      })
      .Case([&](tensor::ReshapeOp op) -> Result {
        const Storage &source = get(op.getSource());
        FailureOr<SmallVector<Int>> extents = getShapeOperand(b, op);
        if (failed(extents) ||
            failed(checkElementCount(b, getProduct(source.extents), *extents)))
          return failure();
        return reshape(source, *extents);
      })
      .DefaultUnreachable("not a view");
}

LogicalResult Storages::addView(Operation *op) {
  if (isa<tensor::ExtractOp>(op))
    return op->emitOpError(
        "gives a value from device memory, which only scalar code, "
        "zero points, padding and the offsets of slices can use");
  if (!keepsOrder(op) &&
      !isa<arith::ConstantOp, tensor::ExtractSliceOp, tensor::SplatOp>(op))
    return op->emitOpError(
        "cannot be compiled: a program holds ck ops, elementwise arith and "
        "math ops on supported types, constants, transposes and tensor ops "
        "that move elements");
  Value result = op->getResult(0);
  if (failed(checkType(op->getLoc(), result.getType())))
    return failure();
  FailureOr<Storage> storage = getView(op);
  if (failed(storage) ||
      failed(checkStaticExtents(b, result, storage->extents)) ||
      failed(checkSize(b, *storage)))
    return failure();
  // A reshape is at its destination only if its source was computed there.
  if (!keepsOrder(op) || !isPlaced(op->getOpOperand(0)))
    placed.erase(result);
  storages[result] = *storage;
  return success();
}

bool Storages::addSignCast(MapOp op) {
  Notation notation = op.getNotation();
  Value input = op.getInputs().size() == 1 ? op.getInputs()[0] : Value();
  auto type = input ? dyn_cast<RankedTensorType>(input.getType()) : nullptr;
  if (!type || !type.getElementType().isInteger() || type == op.getType() ||
      type.getShape() != op.getType().getShape() ||
      notation.operands[0] != notation.result ||
      op.getBody()->getTerminator()->getOperand(0) !=
          op.getBody()->getArgument(0))
    return false;
  Storage storage = get(input);
  Operation *buffer = storage.buffer.getDefiningOp();
  if (!isa<plan::ArgumentOp, plan::ConstantOp>(buffer))
    return false;
  storage.buffer = b.clone(*buffer)->getResult(0);
  storage.buffer.setType(plan::BufferType::get(op.getType().getElementType()));
  storages[op] = storage;
  return true;
}

bool Storages::addTranspose(MapOp op) {
  Notation notation = op.getNotation();
  Value input = op.getInputs().size() == 1 ? op.getInputs()[0] : Value();
  if (!isStorageOnly(op.getType().getElementType()) || !input ||
      getElementTypeOrSelf(input) != op.getType().getElementType() ||
      notation.operands[0].size() != notation.result.size())
    return false;
  Storage source = get(input), view = {source.buffer, {}, SmallVector<Int>()};
  source.strides = source.getStrides();
  for (char letter : notation.result) {
    size_t axis = notation.operands[0].find(letter);
    view.extents.push_back(source.extents[axis]);
    view.strides->push_back((*source.strides)[axis]);
  }
  storages[op] = view;
  return true;
}
