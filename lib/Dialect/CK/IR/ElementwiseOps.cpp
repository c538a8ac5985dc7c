//===- ElementwiseOps.cpp - ck.map and its shorthands ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Verification.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

void MapOp::build(
    OpBuilder &builder, OperationState &state, Type resultType,
    const Notation &notation, ValueRange inputs,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> buildBody) {
  build(builder, state, resultType, notation.str(), inputs);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(state.regions.front().get());
  for (Value input : inputs)
    body->addArgument(getSignlessType(getElementTypeOrSelf(input)),
                      state.location);
  ImplicitLocOpBuilder b(state.location, builder);
  YieldOp::create(b, buildBody(b, body->getArguments()));
}

Notation MapOp::getNotation() { return *Notation::parse(getLayout()); }

LogicalResult MapOp::verifyRegions() {
  SmallVector<Type> types(getOperandTypes());
  types.push_back(getType());
  if (failed(verifyMap(*this, getLayout(), types, *getBody())))
    return failure();
  Type type = getType().getElementType();
  if (isStorageOnly(type) &&
      (getInputs().size() != 1 || !getBody()->without_terminator().empty() ||
       getBody()->back().getOperand(0) != getBody()->getArgument(0)))
    return emitOpError("may transpose a tensor of ")
           << type << ", but not compute one";
  return success();
}

/// Checks an op from a tensor to one of the same shape, whose second operand,
/// `name`, spans the `axes` of the first.
static LogicalResult verifyBroadcast(Operation *op, StringRef name,
                                     ArrayRef<int64_t> axes) {
  Type inputType = op->getOperand(0).getType();
  Type spanType = op->getOperand(1).getType();
  Type resultType = op->getResult(0).getType();
  if (failed(verifyCompatibleShape(inputType, resultType)))
    return op->emitOpError("must keep the shape, but maps ")
           << inputType << " to " << resultType;

  ArrayRef<int64_t> shape = getShapeOrEmpty(inputType);
  ArrayRef<int64_t> span = getShapeOrEmpty(spanType);
  if (axes.size() != span.size())
    return op->emitOpError("'axes' must have an entry per axis of the ")
           << name << ", but has " << axes.size() << " for " << spanType;
  for (auto [axis, extent] : llvm::zip_equal(axes, span)) {
    if (axis < 0 || axis >= std::ssize(shape))
      return op->emitOpError("'axes' must be below the input's rank of ")
             << shape.size() << " and not negative, but has " << axis;
    if (llvm::count(axes, axis) > 1)
      return op->emitOpError("'axes' repeats ") << axis;
    if (failed(verifyCompatibleDims({extent, shape[axis]})))
      return op->emitOpError("extents must match along axis ")
             << axis << ", but are " << shape[axis] << " in the input and "
             << extent << " in the " << name;
  }
  return success();
}

LogicalResult BiasOp::verify() {
  Type from = getElementTypeOrSelf(getBias());
  Type to = getType().getElementType();
  if (!isExactlyConvertible(from, to))
    return emitOpError("the bias must widen to the input's type, but ")
           << to << " does not hold every " << from;
  return verifyBroadcast(*this, "bias", getAxes());
}

LogicalResult ScaleOp::verify() {
  Type inputType = getInput().getType().getElementType();
  if (getZeroPoint() && !inputType.isInteger())
    return emitOpError("a zero point needs an integer input, but it is ")
           << inputType;
  return verifyBroadcast(*this, "scale", getAxes());
}

LogicalResult ActivationOp::verify() {
  Type type = getType().getElementType();
  if (type.isInteger() && getKind() != ActivationKind::Relu)
    return emitOpError("on integers only 'relu' exists, but this is '")
           << stringifyEnum(getKind()) << "' on " << type;
  return success();
}

LogicalResult RequantOp::verify() {
  Type type = getType().getElementType();
  if (!type.isInteger() && (getZeroPoint() || getClamp()))
    return emitOpError("'zero_point' and 'clamp' need an integer result, but "
                       "it is ")
           << type;
  if (!type.isInteger() && getRounding() != Rounding::NearestEven)
    return emitOpError("rounds to ")
           << type << " only by 'nearest_even', but has '"
           << stringifyEnum(getRounding()) << "'";
  if (std::optional<ArrayRef<int64_t>> clamp = getClamp()) {
    auto [low, high] = getIntegerRange(type);
    if (clamp->size() != 2 || clamp->front() < low ||
        clamp->front() > clamp->back() || clamp->back() > high)
      return emitOpError("'clamp' must be [lo, hi] with ")
             << low << " <= lo <= hi <= " << high << ", but is [" << *clamp
             << "]";
  }
  return verifyBroadcast(*this, "scale", getAxes());
}

LogicalResult DequantOp::verify() {
  RankedTensorType type = getInput().getType();
  if (failed(verifyCompatibleShape(type, getType())))
    return emitOpError("must keep the shape, but maps ")
           << type << " to " << getType();
  if (std::ssize(getBlock()) != type.getRank())
    return emitOpError("'block' must have an entry per axis, but has ")
           << getBlock().size() << " for " << type;
  if (type.getRank() +
          llvm::count_if(getBlock(), [](int64_t size) { return size > 1; }) >
      kMaxRank)
    return emitOpError("takes at most ")
           << kMaxRank << " axes, of which those with a block count twice";
  SmallVector<int64_t> blocks;
  for (auto [size, given, stated] :
       llvm::zip_equal(getBlock(), type.getShape(), getType().getShape())) {
    int64_t extent = ShapedType::isStatic(given) ? given : stated;
    if (size < 1)
      return emitOpError("'block' must have extents of at least 1, but has ")
             << size;
    blocks.push_back(ShapedType::isStatic(extent)
                         ? llvm::divideCeilSigned(extent, size)
                         : extent);
  }
  for (Type given : llvm::drop_begin(getOperandTypes())) {
    if (failed(verifyCompatibleShape(getShapeOrEmpty(given), blocks)))
      return emitOpError(
                 "scale and zero point must have a value per block, as ")
             << cast<TensorType>(given).clone(blocks) << " has, but one is "
             << given;
    for (auto [count, extent] : llvm::zip_equal(blocks, getShapeOrEmpty(given)))
      count = ShapedType::isStatic(count) ? count : extent;
  }
  return success();
}
