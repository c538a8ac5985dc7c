//===- HostCode.cpp - A plan in upstream's ops ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/HostCode.h"

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::plan;

static Value expandGcd(ImplicitLocOpBuilder &b, GcdOp op) {
  auto magnitude = [&](Value value) {
    return max(Int(b, value), 0 - Int(b, value)).getIndex(b);
  };
  SmallVector<Value> pair = {magnitude(op.getLhs()), magnitude(op.getRhs())};
  Value zero = Int(0).getIndex(b);
  auto loop = scf::WhileOp::create(
      b, ValueRange(pair).getTypes(), pair,
      [&](OpBuilder &b, Location loc, ValueRange pair) {
        Value goesOn = arith::CmpIOp::create(b, loc, arith::CmpIPredicate::ne,
                                             pair[1], zero);
        scf::ConditionOp::create(b, loc, goesOn, pair);
      },
      [](OpBuilder &b, Location loc, ValueRange pair) {
        Value rest = arith::RemUIOp::create(b, loc, pair[0], pair[1]);
        scf::YieldOp::create(b, loc, ValueRange{pair[1], rest});
      });
  return loop.getResult(0);
}

static std::array<Value, 2> expandMagic(ImplicitLocOpBuilder &b, MagicOp op) {
  Type wide = b.getI64Type();
  Int divisor =
      min(max(Int(b, op.getDivisor()).castTo(wide), 1), int64_t(1) << 31);
  // The width of `divisor - 1`, by bisection.
  Int shift = 0, rest = divisor - 1;
  for (int step : {16, 8, 4, 2, 1}) {
    Int taken = select(isLess(0, rest >> step), step, 0, wide);
    shift = shift + taken;
    rest = rest >> taken;
  }
  shift = shift + rest;
  Int multiplier = (((Int(1) << shift) - divisor) << 32) / divisor + 1;
  return {multiplier.get(b, b.getI32Type()), shift.get(b, b.getI32Type())};
}

/// A plan divides before its checks have passed, and takes `x / 0` as 0.
static void guardDivision(ImplicitLocOpBuilder &b, Operation *op) {
  Value divisor = op->getOperand(1);
  if (getConstantIntValue(divisor).value_or(0) != 0)
    return;
  Type type = divisor.getType();
  Int isZero = isEqual(Int(b, divisor), 0);
  op->setOperands(
      {select(isZero, 0, Int(b, op->getOperand(0)), type).get(b, type),
       select(isZero, 1, Int(b, divisor), type).get(b, type)});
}

/// An assertion's message is fixed, so it lacks the figures known only then.
static std::string getMessage(CheckOp op) {
  std::string message;
  StringRef rest = op.getMessage();
  for (Value value : op.getValues()) {
    auto [before, after] = rest.split("{}");
    std::optional<int64_t> figure = getConstantIntValue(value);
    message += before.str() + (figure ? std::to_string(*figure) : "?");
    rest = after;
  }
  return message + rest.str();
}

static void expandLaunch(ImplicitLocOpBuilder &b, LaunchOp op) {
  Int runs(b, op.getCondition());
  for (Value extent : {op.getGridX(), op.getGridY(), op.getGridZ()})
    runs = runs && isLess(0, Int(b, extent));
  op.getConditionMutable().assign(runs.getBool(b));

  SmallVector<Value> arguments;
  for (Value argument : op.getArguments()) {
    Type type = argument.getType();
    if (isa<BufferType, TensorMapType>(type)) {
      arguments.push_back(argument);
      continue;
    }
    if (type.isFloat())
      argument = arith::BitcastOp::create(
          b, b.getIntegerType(type.getIntOrFloatBitWidth()), argument);
    else if (type.isUnsignedInteger())
      argument =
          UnrealizedConversionCastOp::create(b, getSignlessType(type), argument)
              .getResult(0);
    Int bits = Int(b, argument).castTo(b.getI64Type());
    for (int word : llvm::seq(getWordCount(type)))
      arguments.push_back((bits >> 32 * word).get(b, b.getI32Type()));
  }
  op.getArgumentsMutable().assign(arguments);
}

static void expandOps(Block &block, int64_t computeUnits) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
  for (Operation &op : llvm::make_early_inc_range(block)) {
    ImplicitLocOpBuilder b(op.getLoc(), &op);
    auto replace = [&](ValueRange values) {
      op.replaceAllUsesWith(values);
      op.erase();
    };
    TypeSwitch<Operation *>(&op)
        .Case([&](CheckOp check) {
          cf::AssertOp::create(b, check.getCondition(), getMessage(check));
          replace({});
        })
        .Case([&](ComputeUnitsOp) { replace(Int(computeUnits).getIndex(b)); })
        .Case([&](GcdOp gcd) { replace(expandGcd(b, gcd)); })
        .Case([&](MagicOp magic) { replace(expandMagic(b, magic)); })
        .Case([&](LaunchOp launch) { expandLaunch(b, launch); })
        .Case<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::DivSIOp,
              arith::DivUIOp, arith::FloorDivSIOp, arith::RemSIOp,
              arith::RemUIOp>(
            [&](Operation *division) { guardDivision(b, division); });
  }
}

void plan::expandToHostCode(func::FuncOp function, int64_t computeUnits) {
  SmallVector<Block *> blocks = getHostBlocks(function);
  for (Block *block : llvm::reverse(blocks))
    expandOps(*block, computeUnits);
}
