//===- ScalarTypes.cpp - Element types and their casts --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;

static const llvm::fltSemantics &getSemantics(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

bool ck::isStorageOnly(Type type) {
  return type.isSignlessInteger(4) || type.isUnsignedInteger(4) ||
         isa<Float4E2M1FNType, Float8E8M0FNUType>(type);
}

bool ck::isSupportedElementType(Type type) {
  if (isStorageOnly(type))
    return true;
  if (type.isSignlessInteger())
    return llvm::is_contained({1u, 8u, 16u, 32u, 64u},
                              type.getIntOrFloatBitWidth());
  return type.isUnsignedInteger(8) ||
         isa<Float64Type, Float32Type, Float16Type, BFloat16Type,
             Float8E4M3FNUZType, Float8E5M2FNUZType, Float8E4M3FNType,
             Float8E5M2Type>(type);
}

Type ck::getSignlessType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return IntegerType::get(type.getContext(), integer.getWidth());
  return type;
}

std::pair<int64_t, int64_t> ck::getIntegerRange(Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  if (type.isUnsignedInteger())
    return {0, llvm::maxUIntN(width)};
  return {llvm::minIntN(width), llvm::maxIntN(width)};
}

bool ck::isExactlyConvertible(Type from, Type to) {
  if (from == to)
    return true;
  if (from.isInteger() && to.isInteger())
    return getIntegerRange(from).first >= getIntegerRange(to).first &&
           getIntegerRange(from).second <= getIntegerRange(to).second;
  if (from.isInteger())
    return from.getIntOrFloatBitWidth() <=
           APFloat::semanticsPrecision(getSemantics(to));
  // No 8-bit float has the special values of another.
  return !to.isInteger() && !isFloat8(to) &&
         APFloat::semanticsPrecision(getSemantics(from)) <=
             APFloat::semanticsPrecision(getSemantics(to)) &&
         APFloat::semanticsMaxExponent(getSemantics(from)) <=
             APFloat::semanticsMaxExponent(getSemantics(to));
}

Value ck::createInteger(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return arith::ConstantOp::create(
      b, b.getIntegerAttr(type, APInt(64, value).trunc(width)));
}

Value ck::createFloat(ImplicitLocOpBuilder &b, Type type, double value) {
  return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
}

/// Keeps the bits of an f32 that `mask` selects.
static Value maskBits(ImplicitLocOpBuilder &b, Value value, uint32_t mask) {
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), value);
  return arith::AndIOp::create(b, bits, createInteger(b, b.getI32Type(), mask));
}

/// Limits `value` to the finite range of `type`, and keeps NaN.
static Value saturate(ImplicitLocOpBuilder &b, Value value, Type type) {
  double largest = APFloat::getLargest(getSemantics(type)).convertToDouble();
  Value low = createFloat(b, value.getType(), -largest);
  Value high = createFloat(b, value.getType(), largest);
  return arith::MinimumFOp::create(b, arith::MaximumFOp::create(b, value, low),
                                   high);
}

static Value convertInteger(ImplicitLocOpBuilder &b, Value value, Type from,
                            Type to) {
  Type signless = getSignlessType(to);
  if (value.getType() == signless)
    return value;
  if (from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(b, signless, value);
  if (from.isUnsignedInteger())
    return arith::ExtUIOp::create(b, signless, value);
  return arith::ExtSIOp::create(b, signless, value);
}

/// Converts to f32 or f64.
static Value convertToWideFloat(ImplicitLocOpBuilder &b, Value value, Type from,
                                Type to) {
  if (from.isUnsignedInteger())
    return arith::UIToFPOp::create(b, to, value);
  if (from.isInteger())
    return arith::SIToFPOp::create(b, to, value);
  if (value.getType() == to)
    return value;
  if (from.isF64())
    return arith::TruncFOp::create(b, to, value);
  return arith::ExtFOp::create(b, to, value);
}

Value ck::convertElement(ImplicitLocOpBuilder &b, Value value, Type from,
                         Type to) {
  if (from == to)
    return value;
  if (to.isInteger())
    return convertInteger(b, value, from, to);
  if (to.isF32() || to.isF64())
    return convertToWideFloat(b, value, from, to);

  bool isExact = isExactlyConvertible(from, to);
  if (to.isTF32()) {
    value = convertToWideFloat(b, value, from, b.getF32Type());
    return isExact ? value
                   : arith::BitcastOp::create(b, b.getF32Type(),
                                              maskBits(b, value, 0xFFFFE000));
  }

  // Pass through a type that does not round first. An i32 that f32 rounds is
  // beyond the range of all the narrow types but bf16.
  bool needsF64 =
      from.isF64() ||
      (from.isInteger() && from.getIntOrFloatBitWidth() >= 32 && to.isBF16());
  value = convertToWideFloat(b, value, from,
                             needsF64 ? b.getF64Type() : b.getF32Type());
  if (isExact && to.isBF16()) {
    // Most chips round to bf16 in software; here there is nothing to round.
    Value high = arith::ShRUIOp::create(b, maskBits(b, value, 0xFFFF0000),
                                        createInteger(b, b.getI32Type(), 16));
    return arith::BitcastOp::create(
        b, to, arith::TruncIOp::create(b, b.getI16Type(), high));
  }
  if (isFloat8(to))
    value = saturate(b, value, to);
  return arith::TruncFOp::create(b, to, value);
}
