//===- ConstantCode.cpp - Scalar code at compile time ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ConstantCode.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>

using namespace mlir;
using namespace mlir::ck;

static APFloat toFloat(Type type, double real) {
  APFloat value(real);
  bool isInexact;
  value.convert(cast<FloatType>(type).getFloatSemantics(),
                APFloat::rmNearestTiesToEven, &isInexact);
  return value;
}

int64_t ck::decodeElement(Type type, uint64_t bits) {
  unsigned width = type.getIntOrFloatBitWidth();
  if (!type.isFloat())
    return llvm::SignExtend64(bits, width);
  return std::bit_cast<int64_t>(
      type.isF32() ? double(std::bit_cast<float>(uint32_t(bits)))
                   : APFloat(cast<FloatType>(type).getFloatSemantics(),
                             APInt(width, bits))
                         .convertToDouble());
}

uint64_t ck::encodeElement(Type type, int64_t element) {
  if (!type.isFloat())
    return element;
  auto real = std::bit_cast<double>(element);
  return type.isF32() ? std::bit_cast<uint32_t>(float(real))
                      : toFloat(type, real).bitcastToAPInt().getZExtValue();
}

using Rule = double (*)(double, double);

/// In double, each of these is exact or rounds once more to the same result,
/// or else is a library function within its allowance.
static Rule getRule(Operation *op) {
  return TypeSwitch<Operation *, Rule>(op)
      .Case([](arith::AddFOp) {
        return [](double x, double y) { return x + y; };
      })
      .Case([](arith::SubFOp) {
        return [](double x, double y) { return x - y; };
      })
      .Case([](arith::MulFOp) {
        return [](double x, double y) { return x * y; };
      })
      .Case([](arith::DivFOp) {
        return [](double x, double y) { return x / y; };
      })
      .Case([](arith::NegFOp) { return [](double x, double) { return -x; }; })
      .Case([](arith::ExtFOp) { return [](double x, double) { return x; }; })
      .Case([](arith::TruncFOp cast) -> Rule {
        // What an 8-bit float makes of a value beyond its range is the GPU's to
        // say.
        if (cast.getRoundingmode() ||
            cast.getType().getIntOrFloatBitWidth() < 16)
          return nullptr;
        return [](double x, double) { return x; };
      })
      .Case([](math::SqrtOp) {
        return [](double x, double) { return std::sqrt(x); };
      })
      .Case([](math::RsqrtOp) {
        return [](double x, double) { return 1 / std::sqrt(x); };
      })
      .Default(nullptr);
}

bool ck::isPlainArithmetic(Block &body) {
  return llvm::all_of(body.without_terminator(), [](Operation &op) {
    return isa<arith::ConstantOp>(op) || getRule(&op);
  });
}

static Attribute toAttribute(Type type, int64_t element) {
  if (type.isFloat())
    return FloatAttr::get(type, toFloat(type, std::bit_cast<double>(element)));
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, APInt(64, element).trunc(width));
}

static std::optional<int64_t> toElement(Attribute value) {
  if (auto real = dyn_cast_if_present<FloatAttr>(value))
    return std::bit_cast<int64_t>(real.getValueAsDouble());
  if (auto integer = dyn_cast_if_present<IntegerAttr>(value))
    return integer.getValue().trySExtValue();
  return std::nullopt;
}

/// Runs the op's own folder at each point.
static FailureOr<Column> fold(Operation &original,
                              ArrayRef<const Column *> operands, size_t count) {
  // A folder may change its op.
  OwningOpRef<Operation *> op = original.clone();
  Column results(count);
  for (auto [point, result] : llvm::enumerate(results)) {
    SmallVector<Attribute, 3> values;
    for (auto [type, column] :
         llvm::zip_equal(original.getOperandTypes(), operands))
      values.push_back(toAttribute(type, (*column)[point]));
    SmallVector<OpFoldResult, 1> folded;
    if (failed(op->fold(values, folded)) || folded.size() != 1)
      return failure();
    Attribute value = dyn_cast<Attribute>(folded[0]);
    for (auto [operand, own] : llvm::zip_equal(original.getOperands(), values))
      if (folded[0] == OpFoldResult(operand))
        value = own;
    std::optional<int64_t> element = toElement(value);
    if (!element)
      return failure();
    result = *element;
  }
  return results;
}

FailureOr<Column> ck::evaluateCode(Block &body, size_t count,
                                   DenseMap<Value, Column> known) {
  auto isUsable = [&](Value value) {
    if (Attribute constant; !known.contains(value)) {
      if (!matchPattern(value, m_Constant(&constant)) || !toElement(constant))
        return false;
      known[value].assign(count, *toElement(constant));
    }
    return !value.getType().isFloat() ||
           llvm::none_of(known[value], [](int64_t element) {
             return std::isnan(std::bit_cast<double>(element));
           });
  };
  for (Operation &op : body) {
    if (!llvm::all_of(op.getOperands(), isUsable))
      return failure();
    if (op.getNumOperands() == 0 || &op == &body.back())
      continue;
    auto operands = llvm::map_to_vector(
        op.getOperands(), [&](Value operand) { return &known.at(operand); });
    FailureOr<Column> results = Column(count);
    if (Rule rule = getRule(&op)) {
      Type type = op.getResult(0).getType();
      for (auto [result, x, y] :
           llvm::zip_equal(*results, *operands.front(), *operands.back())) {
        double exact = rule(std::bit_cast<double>(x), std::bit_cast<double>(y));
        result = decodeElement(
            type, encodeElement(type, std::bit_cast<int64_t>(exact)));
      }
    } else {
      results = fold(
          op, SmallVector<const Column *>(operands.begin(), operands.end()),
          count);
      if (failed(results))
        return failure();
    }
    known[op.getResult(0)] = std::move(*results);
  }
  return std::move(known[body.back().getOperand(0)]);
}
