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
  return verifyMap(*this, getLayout(), types, *getBody());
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
