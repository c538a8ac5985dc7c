//===- Storages.cpp - A buffer for every tensor ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Storages.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

/// Far above any GPU's memory, and far enough below 2^63 for all offsets.
constexpr int64_t kMaxElements = int64_t(1) << 44;

static plan::BufferType getBufferType(Type tensor) {
  return plan::BufferType::get(getElementTypeOrSelf(tensor));
}

LogicalResult ck::checkSize(ImplicitLocOpBuilder &b, const Storage &storage) {
  uint64_t elements = 1, last = 0;
  for (auto [axis, extent] : llvm::enumerate(storage.extents)) {
    uint64_t known = std::max<int64_t>(extent.getConstant().value_or(1), 1);
    elements = llvm::SaturatingMultiply(elements, known);
    if (storage.strides)
      last = llvm::SaturatingMultiplyAdd<uint64_t>(
          (*storage.strides)[axis].getConstant().value_or(0), known, last);
  }
  if (std::max(elements, last) > kMaxElements)
    return b.emitError("a tensor may span at most ")
           << kMaxElements << " elements";
  return success();
}

LogicalResult ck::checkType(Location loc, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || tensor.getRank() > kMaxRank ||
      !isSupportedElementType(tensor.getElementType()))
    return emitError(loc, "expected a tensor of at most ")
           << kMaxRank << " axes with a supported element type, but found "
           << type;
  return success();
}

/// Two threads would share a byte.
static LogicalResult checkWritable(ImplicitLocOpBuilder &b, Type type) {
  if (plan::isNibble(getElementTypeOrSelf(type)))
    return b.emitError("a tensor of ")
           << getElementTypeOrSelf(type)
           << " can only be read, but this needs a copy of one";
  return success();
}

LogicalResult ck::appendExtents(ImplicitLocOpBuilder &b,
                                ArrayRef<OpFoldResult> sizes,
                                SmallVectorImpl<Int> &extents) {
  for (OpFoldResult size : sizes) {
    Int extent = extents.emplace_back(Int::of(b, size));
    if (failed(addCheck(b, isAtMost(0, extent),
                        "a tensor's extents must be at least 0, but one is {}",
                        extent)))
      return failure();
  }
  return success();
}

LogicalResult ck::checkStaticExtents(ImplicitLocOpBuilder &b, Value result,
                                     MutableArrayRef<Int> extents) {
  StringRef name = result.getDefiningOp()->getName().getStringRef();
  for (auto [extent, known] : llvm::zip_equal(
           extents, cast<ShapedType>(result.getType()).getShape())) {
    if (ShapedType::isDynamic(known))
      continue;
    if (failed(addCheck(b, isEqual(extent, known),
                        "'" + name + "' needs an extent of {}, but it is {}",
                        {known, extent})))
      return failure();
    extent = known;
  }
  return success();
}

FailureOr<Storage> Storages::getCallerStorage(Value buffer,
                                              ArrayRef<Int> extents,
                                              Attribute layout,
                                              const Twine &name) {
  Storage storage = {buffer, SmallVector<Int>(extents), std::nullopt};
  if (layout) {
    storage.strides.emplace();
    for (auto [axis, known] :
         llvm::enumerate(cast<StridedLayoutAttr>(layout).getStrides())) {
      Int stride = ShapedType::isStatic(known)
                       ? Int(known)
                       : Int(b, plan::StrideOp::create(b, buffer, axis));
      if (failed(addCheck(b, isAtMost(0, stride),
                          name + " must have no negative stride, but has {}",
                          stride)))
        return failure();
      storage.strides->push_back(stride);
    }
  }
  if (failed(checkSize(b, storage)))
    return failure();
  return storage;
}

LogicalResult Storages::addArgument(BlockArgument argument) {
  Type type = argument.getType();
  if (type.isIndex() || isSupportedElementType(type))
    return success();
  if (failed(checkType(argument.getLoc(), type)))
    return failure();

  unsigned index = argument.getArgNumber();
  SmallVector<Int> extents;
  for (auto [axis, known] : llvm::enumerate(cast<ShapedType>(type).getShape()))
    extents.push_back(ShapedType::isStatic(known)
                          ? Int(known)
                          : Int(b, tensor::DimOp::create(b, argument, axis)));
  FailureOr<Storage> storage = getCallerStorage(
      plan::ArgumentOp::create(b, getBufferType(type), index), extents,
      function.getArgAttr(index, CKDialect::kLayoutAttrName),
      "argument " + Twine(index));
  if (failed(storage))
    return failure();
  storages[argument] = *storage;
  return success();
}

FailureOr<Storage> Storages::getResultStorage(unsigned index,
                                              ArrayRef<Int> extents) {
  if (failed(checkWritable(b, function.getResultTypes()[index])))
    return failure();
  return getCallerStorage(
      plan::ResultOp::create(b, getBufferType(function.getResultTypes()[index]),
                             index),
      extents, function.getResultAttr(index, CKDialect::kLayoutAttrName),
      "result " + Twine(index));
}

FailureOr<Storage> Storages::allocate(Type elementType, ArrayRef<Int> extents) {
  Storage storage = {{}, SmallVector<Int>(extents), std::nullopt};
  if (failed(checkSize(b, storage)) || failed(checkWritable(b, elementType)))
    return failure();
  storage.buffer = plan::AllocOp::create(b, getBufferType(elementType),
                                         getProduct(extents).getIndex(b));
  return storage;
}

FailureOr<Storage> Storages::reserve(Value tensor, ArrayRef<Int> extents) {
  if (auto known = reserved.find(tensor); known != reserved.end())
    return Storage{known->second.buffer, SmallVector<Int>(extents),
                   known->second.strides};
  FailureOr<Storage> storage = Storage();
  if (OpOperand *use = destinations.get(tensor);
      use && destinations.allowsWrite(tensor, writer ? writer
                                                     : &*b.getInsertionPoint()))
    storage = findRoom(*use, extents);
  if (succeeded(storage) && storage->buffer) {
    placed.insert(tensor);
  } else if (succeeded(storage)) {
    storage = allocate(tensor.getType(), extents);
    if (std::optional<unsigned> axis = destinations.getChannelAxis(tensor);
        axis && succeeded(storage)) {
      Storage last = *storage;
      std::rotate(&last.extents[*axis], &last.extents[*axis] + 1,
                  last.extents.end());
      SmallVector<Int> &strides = storage->strides.emplace(last.getStrides());
      std::rotate(&strides[*axis], strides.end() - 1, strides.end());
    }
  }
  if (succeeded(storage))
    reserved[tensor] = *storage;
  return storage;
}

FailureOr<Storage> Storages::addComputed(Value tensor, ArrayRef<Int> extents) {
  SmallVector<Int> shape(extents);
  if (failed(checkType(tensor.getLoc(), tensor.getType())) ||
      failed(checkStaticExtents(b, tensor, shape)))
    return failure();
  FailureOr<Storage> storage = reserve(tensor, shape);
  if (succeeded(storage))
    storages[tensor] = *storage;
  return storage;
}

LogicalResult Storages::addEmpty(tensor::EmptyOp op) {
  // An op that only writes there cannot be compiled, and gets the blame itself.
  auto isReader = [](Operation *user) {
    return !isa<tensor::DimOp>(user) &&
           (isa<tensor::InsertSliceOp>(user) ||
            !isa<DestinationStyleOpInterface>(user));
  };
  for (OpOperand &use : op->getUses())
    if (auto user = dyn_cast<tile::KernelOp>(use.getOwner());
        user ? use.getOperandNumber() < user.getOutputs().getBeginOperandIndex()
             : isReader(use.getOwner()) && !Destinations::getUpdated(use))
      return op.emitOpError(
          "has no values, and so can only be an output of "
          "'ck_tile.kernel', or what a slice is inserted or scattered into");
  Storage storage;
  if (failed(appendExtents(b, op.getMixedSizes(), storage.extents)))
    return failure();
  storages[op] = storage;
  return checkType(op.getLoc(), op.getType());
}

void Storages::copy(const Storage &from, const Storage &to, bool isWhole) {
  Letters letters(b);
  std::string term = Notation::getAlphabet(from.extents.size());
  (void)letters.bind(term, from.extents);
  for (char letter : term)
    letters.addAxis(letter, kernel::AxisKind::M);
  letters.spec.inputs = {letters.getAccess(from, term)};
  letters.spec.outputs = {letters.getAccess(to, term)};
  // A result that is where its argument is has its values already.
  auto argument = from.buffer.getDefiningOp<plan::ArgumentOp>();
  auto result = to.buffer.getDefiningOp<plan::ResultOp>();
  auto alias = result ? function.getResultAttrOfType<IntegerAttr>(
                            result.getIndex(), CKDialect::kAliasAttrName)
                      : nullptr;
  if (argument && alias && alias.getValue() == argument.getIndex() && isWhole)
    letters.spec.condition =
        (!Int(b, plan::InPlaceOp::create(b, result.getIndex()))).getBool(b);
  letters.spec.create(b, [](ImplicitLocOpBuilder &, ValueRange elements) {
    return kernel::Elements(elements);
  });
}

LogicalResult Storages::addReturn(func::ReturnOp op) {
  // A result that may replace an argument is written last.
  auto uses = llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
  std::ranges::sort(uses, {}, [&](OpOperand *use) {
    unsigned index = use->getOperandNumber();
    return std::pair(
        bool(function.getResultAttr(index, CKDialect::kAliasAttrName)), index);
  });
  for (OpOperand *use : uses) {
    if (failed(checkType(op.getLoc(), use->get().getType())))
      return failure();
    Storage storage = get(use->get());
    if (!isPlaced(*use)) {
      FailureOr<Storage> result =
          getResultStorage(use->getOperandNumber(), storage.extents);
      if (failed(result))
        return failure();
      copy(storage, *result, isa<BlockArgument>(use->get()));
      storage = *result;
    }
    auto extents = llvm::map_to_vector(
        storage.extents, [&](Int extent) { return extent.getIndex(b); });
    use->set(plan::TensorOp::create(b, use->get().getType(), storage.buffer,
                                    extents));
  }
  return success();
}
