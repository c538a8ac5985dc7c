//===- Storages.cpp - A buffer for every tensor ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Storages.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

/// Far above any GPU's memory, and far enough below 2^63 for all offsets.
constexpr int64_t kMaxElements = int64_t(1) << 44;

static plan::BufferType getBufferType(Type tensor) {
  return plan::BufferType::get(getElementTypeOrSelf(tensor));
}

/// Refuses extents, or offsets, that are known to pass the limit.
static LogicalResult checkSize(ImplicitLocOpBuilder &b,
                               const Storage &storage) {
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

static LogicalResult checkType(Location loc, Type type) {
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

static Int getProduct(ArrayRef<Int> extents) {
  return llvm::accumulate(extents, Int(1), std::multiplies<>());
}

Storages::Storages(func::FuncOp function, ImplicitLocOpBuilder &b)
    : function(function), b(b) {
  for (OpOperand &use : function.front().getTerminator()->getOpOperands()) {
    bool isPacked = !function.getResultAttr(use.getOperandNumber(),
                                            CKDialect::kLayoutAttrName);
    Value tensor = use.get();
    while (tensor.getDefiningOp<tensor::CastOp>() ||
           (isPacked &&
            isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                            tensor::ReshapeOp>(tensor.getDefiningOp())))
      tensor = tensor.getDefiningOp()->getOperand(0);
    resultIndices.try_emplace(tensor, use.getOperandNumber());
  }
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

FailureOr<Storage> Storages::addComputed(Value tensor, ArrayRef<Int> extents) {
  auto result = resultIndices.find(tensor);
  FailureOr<Storage> storage = result != resultIndices.end()
                                   ? getResultStorage(result->second, extents)
                                   : allocate(tensor.getType(), extents);
  if (succeeded(storage))
    storages[tensor] = *storage;
  return storage;
}

FailureOr<Storage> Storages::addUpdated(Value tensor, Value initial) {
  Storage from = get(initial);
  FailureOr<Storage> storage = addComputed(tensor, from.extents);
  if (succeeded(storage) && from.buffer)
    copy(from, *storage);
  return storage;
}

LogicalResult Storages::addEmpty(tensor::EmptyOp op) {
  for (OpOperand &use : op->getUses())
    if (auto user = dyn_cast<tile::KernelOp>(use.getOwner());
        user ? use.getOperandNumber() < user.getOutputs().getBeginOperandIndex()
             : !isa<tensor::DimOp>(use.getOwner()))
      return op.emitOpError("has no values, and so can only be an output of "
                            "'ck_tile.kernel'");
  Storage storage;
  for (OpFoldResult size : op.getMixedSizes()) {
    Int extent = storage.extents.emplace_back(Int::of(b, size));
    if (failed(addCheck(b, isAtMost(0, extent),
                        "a tensor's extents must be at least 0, but one is {}",
                        extent)))
      return failure();
  }
  storages[op] = storage;
  return checkType(op.getLoc(), op.getType());
}

void Storages::copy(const Storage &from, const Storage &to) {
  Letters letters(b);
  std::string term = Notation::getAlphabet(from.extents.size());
  (void)letters.bind(term, from.extents);
  for (char letter : term)
    letters.addAxis(letter, kernel::AxisKind::M);
  letters.spec.inputs = {letters.getAccess(from, term)};
  letters.spec.outputs = {letters.getAccess(to, term)};
  letters.spec.create(b, [](ImplicitLocOpBuilder &, ValueRange elements) {
    return kernel::Elements(elements);
  });
}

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
        storage.buffer =
            plan::ConstantOp::create(b, getBufferType(type), value);
        return storage;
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
        SmallVector<Int> extents, strides;
        for (const auto &group : collapse.getReassociationIndices()) {
          auto parts = ArrayRef(source.extents).slice(group[0], group.size());
          extents.push_back(getProduct(parts));
          if (source.strides)
            if (std::optional<Int> stride = getCommonStride(
                    parts,
                    ArrayRef(*source.strides).slice(group[0], group.size())))
              strides.push_back(*stride);
        }
        if (source.strides && strides.size() == extents.size())
          return Storage{source.buffer, extents, strides};
        return reshape(source, extents);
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
  if (!isa<arith::ConstantOp, tensor::CastOp, tensor::CollapseShapeOp,
           tensor::ExpandShapeOp, tensor::ReshapeOp>(op))
    return op->emitOpError(
        "cannot be compiled: a program holds ck ops, elementwise arith and "
        "math ops on supported types, constants, reshapes and transposes");
  Value result = op->getResult(0);
  if (failed(checkType(op->getLoc(), result.getType())))
    return failure();
  FailureOr<Storage> storage = getView(op);
  if (failed(storage))
    return failure();
  for (auto [extent, known] : llvm::zip_equal(
           storage->extents, cast<ShapedType>(result.getType()).getShape())) {
    if (ShapedType::isDynamic(known))
      continue;
    if (failed(addCheck(b, isEqual(extent, known),
                        "'" + op->getName().getStringRef() +
                            "' needs an extent of {}, but it is {}",
                        {known, extent})))
      return failure();
    extent = known;
  }
  if (failed(checkSize(b, *storage)))
    return failure();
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
  storage.buffer.setType(getBufferType(op.getType()));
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
  if (!source.strides)
    appendStrides(source.strides.emplace(), source.extents, 1);
  for (char letter : notation.result) {
    size_t axis = notation.operands[0].find(letter);
    view.extents.push_back(source.extents[axis]);
    view.strides->push_back((*source.strides)[axis]);
  }
  storages[op] = view;
  return true;
}

LogicalResult Storages::addReturn(func::ReturnOp op) {
  for (OpOperand &use : op->getOpOperands()) {
    if (failed(checkType(op.getLoc(), use.get().getType())))
      return failure();
    Storage storage = get(use.get());
    auto placed = storage.buffer.getDefiningOp<plan::ResultOp>();
    if (!placed || placed.getIndex() != use.getOperandNumber()) {
      FailureOr<Storage> result =
          getResultStorage(use.getOperandNumber(), storage.extents);
      if (failed(result))
        return failure();
      copy(storage, *result);
      storage = *result;
    }
    auto extents = llvm::map_to_vector(
        storage.extents, [&](Int extent) { return extent.getIndex(b); });
    use.set(plan::TensorOp::create(b, use.get().getType(), storage.buffer,
                                   extents));
  }
  return success();
}
