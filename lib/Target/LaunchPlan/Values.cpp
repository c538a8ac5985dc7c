//===- Values.cpp - Host arithmetic as a value list -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Values.h"

#include "CK/Dialect/Plan/IR/Plan.h"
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
    emitError(value.getLoc(), "a launch plan cannot compute this value: it has "
                              "integer arithmetic on indices alone");
  return numbers[value] = number.value_or(0);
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
      .Case([&](plan::ComputeUnitsOp) { return add({"compute_units"}); })
      .Case([&](plan::MagicOp op) {
        return add({value == op.getShift() ? "magic_shift" : "magic_multiplier",
                    get(op.getDivisor())});
      })
      // A narrower integer is only ever passed on to a kernel, which truncates.
      .Case([&](arith::IndexCastOp op) { return get(op.getIn()); })
      .Default([&](Operation *op) { return translateArithmetic(op); });
}

std::optional<int64_t> PlanValues::translateArithmetic(Operation *op) {
  // A plan does not wrap, so it cannot stand in for narrower arithmetic.
  auto isExact = [](Type type) {
    return type.isIndex() || type.isInteger(64) || type.isInteger(1);
  };
  if (op->getNumOperands() < 2 || !llvm::all_of(op->getOperandTypes(), isExact))
    return std::nullopt;
  int64_t x = get(op->getOperand(0)), y = get(op->getOperand(1));

  using Result = std::optional<int64_t>;
  auto as = [&](StringRef operation) {
    return [=, this](Operation *) { return apply(operation, x, y); };
  };
  return TypeSwitch<Operation *, Result>(op)
      .Case<arith::AddIOp>(as("add"))
      .Case<arith::SubIOp>(as("sub"))
      .Case<arith::MulIOp>(as("mul"))
      .Case<arith::DivSIOp, arith::DivUIOp>(as("div"))
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>(as("ceildiv"))
      .Case<arith::RemSIOp, arith::RemUIOp>(as("rem"))
      .Case<arith::MinSIOp, arith::MinUIOp>(as("min"))
      .Case<arith::MaxSIOp, arith::MaxUIOp>(as("max"))
      .Case<arith::AndIOp>(as("and"))
      .Case<arith::OrIOp>(as("or"))
      .Case<arith::XOrIOp>(as("xor"))
      .Case<plan::GcdOp>(as("gcd"))
      .Case([&](arith::FloorDivSIOp) {
        return negate(apply("ceildiv", negate(x), y));
      })
      .Case([&](arith::SelectOp select) {
        return add({"select", x, y, get(select.getFalseValue())});
      })
      .Case([&](arith::CmpIOp compare) {
        using enum arith::CmpIPredicate;
        arith::CmpIPredicate predicate = compare.getPredicate();
        if (predicate == eq || predicate == ne)
          return apply(predicate == eq ? "eq" : "ne", x, y);
        if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
          std::swap(x, y);
        return apply(llvm::is_contained({slt, sgt, ult, ugt}, predicate) ? "lt"
                                                                         : "le",
                     x, y);
      })
      .Default(std::nullopt);
}
