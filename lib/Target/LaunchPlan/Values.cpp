//===- Values.cpp - Host arithmetic as a value list -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Values.h"

#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;

int64_t PlanValues::add(std::initializer_list<llvm::json::Value> entry) {
  llvm::json::Value value = llvm::json::Array(entry);
  auto [known, isNew] =
      numbersByText.try_emplace(llvm::to_string(value), entries.size());
  if (isNew)
    entries.push_back(std::move(value));
  return known->second;
}

int64_t PlanValues::get(Value value) {
  if (auto known = numbers.find(value); known != numbers.end())
    return known->second;
  std::optional<int64_t> number = translate(value);
  if (!number && !std::exchange(hasFailed, true))
    emitError(value.getLoc(),
              "the host needs this value, but a launch plan has no floats, no "
              "math ops, and shifts by constants alone");
  return numbers[value] = number.value_or(0);
}

int64_t PlanValues::getByteOffset(Value buffer) {
  auto part = buffer.getDefiningOp<plan::OffsetOp>();
  if (!part)
    return getConstant(0);
  plan::BufferType type = part.getType();
  int64_t elements = get(part.getElements());
  int64_t bytes =
      plan::isNibble(type.getElementType())
          ? apply("div", elements, getConstant(2))
          : apply("mul", elements, getConstant(type.getElementBytes()));
  return apply("add", getByteOffset(part.getBase()), bytes);
}

std::optional<int64_t> PlanValues::translate(Value value) {
  if (!value.getType().isIntOrIndex())
    return std::nullopt;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return add({"scalar", argument.getArgNumber()});

  using Result = std::optional<int64_t>;
  return TypeSwitch<Operation *, Result>(value.getDefiningOp())
      .Case([&](arith::ConstantOp) -> Result {
        int64_t number = *getConstantIntValue(value);
        return getConstant(value.getType().isInteger(1) ? number & 1 : number);
      })
      .Case([&](tensor::DimOp op) -> Result {
        auto argument = dyn_cast<BlockArgument>(op.getSource());
        if (!argument || !op.getConstantIndex())
          return std::nullopt;
        return add({"dim", argument.getArgNumber(), *op.getConstantIndex()});
      })
      .Case([&](plan::StrideOp op) -> Result {
        if (auto argument = op.getBuffer().getDefiningOp<plan::ArgumentOp>())
          return add({"stride", argument.getIndex(), op.getAxis()});
        if (auto result = op.getBuffer().getDefiningOp<plan::ResultOp>())
          return add({"result_stride", result.getIndex(), op.getAxis()});
        return std::nullopt;
      })
      .Case([&](plan::AlignmentOp op) -> Result {
        Value base = plan::getBase(op.getBuffer());
        auto argument = base.getDefiningOp<plan::ArgumentOp>();
        auto result = base.getDefiningOp<plan::ResultOp>();
        int64_t alignment = argument ? add({"alignment", argument.getIndex()})
                            : result
                                ? add({"result_alignment", result.getIndex()})
                                : getConstant(256);
        return base == op.getBuffer()
                   ? alignment
                   : apply("gcd", alignment, getByteOffset(op.getBuffer()));
      })
      .Case(
          [&](plan::InPlaceOp op) { return add({"in_place", op.getIndex()}); })
      .Case([&](plan::ComputeUnitsOp) { return add({"compute_units"}); })
      .Case([&](plan::MagicOp op) {
        return add({value == op.getShift() ? "magic_shift" : "magic_multiplier",
                    get(op.getDivisor())});
      })
      .Default([&](Operation *op) -> Result {
        std::optional<int64_t> number = translateArithmetic(op);
        bool staysInRange = isa<arith::CmpIOp, arith::AndIOp, arith::OrIOp,
                                arith::XOrIOp, arith::SelectOp>(op);
        return number && !staysInRange ? wrap(*number, value.getType())
                                       : number;
      });
}

static unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

int64_t PlanValues::zeroExtend(int64_t number, unsigned width) {
  return width == 64 ? number
                     : apply("and", number, getConstant(llvm::maxUIntN(width)));
}

int64_t PlanValues::wrap(int64_t number, Type type) {
  unsigned width = getWidth(type);
  int64_t bits = zeroExtend(number, width);
  if (width == 1 || width == 64)
    return bits;
  int64_t sign = getConstant(int64_t(1) << (width - 1));
  return apply("sub", apply("xor", bits, sign), sign);
}

std::optional<int64_t> PlanValues::translateArithmetic(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1)
    return std::nullopt;
  using Result = std::optional<int64_t>;
  auto getSigned = [&](unsigned i) {
    Value operand = op->getOperand(i);
    return operand.getType().isInteger(1) ? negate(get(operand)) : get(operand);
  };
  auto getUnsigned = [&](unsigned i) {
    Value operand = op->getOperand(i);
    return operand.getType().isInteger(1)
               ? get(operand)
               : zeroExtend(get(operand), getWidth(operand.getType()));
  };
  auto both = [&](StringRef operation, auto getOperand) {
    return [=, this](Operation *) {
      int64_t lhs = getOperand(0);
      return apply(operation, lhs, getOperand(1));
    };
  };
  auto getAsIs = [&](unsigned i) { return get(op->getOperand(i)); };
  // Flipping the sign bit orders unsigned numbers as signed ones.
  auto getOrdinal = [&](unsigned i) {
    return apply("xor", getUnsigned(i), getConstant(INT64_MIN));
  };
  auto pickUnsigned = [&](StringRef operation) {
    return [=, this](Operation *) {
      return apply("xor", both(operation, getOrdinal)(op),
                   getConstant(INT64_MIN));
    };
  };
  auto getPowerOfTwo = [&]() -> Result {
    std::optional<int64_t> shift = getConstantIntValue(op->getOperand(1));
    return shift && uint64_t(*shift) < 63
               ? Result(getConstant(int64_t(1) << *shift))
               : std::nullopt;
  };
  auto floorDiv = [&](int64_t lhs, int64_t rhs) {
    return negate(apply("ceildiv", negate(lhs), rhs));
  };

  if (!llvm::all_of(op->getOperandTypes(),
                    [](Type type) { return type.isIntOrIndex(); }))
    return std::nullopt;
  return TypeSwitch<Operation *, Result>(op)
      .Case<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(
          [&](Operation *) { return getSigned(0); })
      .Case<arith::IndexCastUIOp, arith::ExtUIOp>(
          [&](Operation *) { return getUnsigned(0); })
      .Case<arith::AddIOp>(both("add", getAsIs))
      .Case<arith::SubIOp>(both("sub", getAsIs))
      .Case<arith::MulIOp>(both("mul", getAsIs))
      .Case<arith::AndIOp>(both("and", getAsIs))
      .Case<arith::OrIOp>(both("or", getAsIs))
      .Case<arith::XOrIOp>(both("xor", getAsIs))
      .Case<plan::GcdOp>(both("gcd", getAsIs))
      .Case<arith::DivSIOp>(both("div", getSigned))
      .Case<arith::CeilDivSIOp>(both("ceildiv", getSigned))
      .Case<arith::RemSIOp>(both("rem", getSigned))
      .Case<arith::MinSIOp>(both("min", getSigned))
      .Case<arith::MaxSIOp>(both("max", getSigned))
      .Case<arith::DivUIOp>(both("div", getUnsigned))
      .Case<arith::CeilDivUIOp>(both("ceildiv", getUnsigned))
      .Case<arith::RemUIOp>(both("rem", getUnsigned))
      .Case<arith::MinUIOp>(pickUnsigned("min"))
      .Case<arith::MaxUIOp>(pickUnsigned("max"))
      .Case([&](arith::FloorDivSIOp) {
        int64_t lhs = getSigned(0);
        return floorDiv(lhs, getSigned(1));
      })
      .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [&](Operation *) -> Result {
            Result power = getPowerOfTwo();
            if (!power)
              return std::nullopt;
            if (isa<arith::ShLIOp>(op))
              return apply("mul", getAsIs(0), *power);
            return floorDiv(isa<arith::ShRSIOp>(op) ? getSigned(0)
                                                    : getUnsigned(0),
                            *power);
          })
      .Case([&](arith::SelectOp) {
        return add({"select", getAsIs(0), getAsIs(1), getAsIs(2)});
      })
      .Case([&](arith::CmpIOp compare) {
        using enum arith::CmpIPredicate;
        arith::CmpIPredicate predicate = compare.getPredicate();
        if (predicate == eq || predicate == ne)
          return both(predicate == eq ? "eq" : "ne", getAsIs)(op);
        bool isReversed = llvm::is_contained({sgt, sge, ugt, uge}, predicate);
        bool isSigned = llvm::is_contained({slt, sle, sgt, sge}, predicate);
        auto getSide = [&](unsigned i) {
          return isSigned ? getSigned(i ^ isReversed)
                          : getOrdinal(i ^ isReversed);
        };
        return both(llvm::is_contained({slt, sgt, ult, ugt}, predicate) ? "lt"
                                                                        : "le",
                    getSide)(op);
      })
      .Default(std::nullopt);
}
