//===- Derivatives.cpp - Differentiating scalar code ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::arith;

bool ck::dependsOn(Value value, Value source) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(source));
  for (size_t i = 0; i < reached.size(); ++i)
    for (Operation *user : reached[i].getUsers())
      reached.insert_range(user->getResults());
  return reached.contains(value);
}

namespace {
/// Emits the partial derivatives of an op on `x` that gave `y`.
struct Partials {
  Value number(double value) const {
    return createFloat(b, y.getType(), value);
  }
  Value times(Value l, Value r) const { return MulFOp::create(b, l, r); }
  Value over(Value l, Value r) const { return DivFOp::create(b, l, r); }
  Value negate(Value value) const { return NegFOp::create(b, value); }
  Value plus(Value value, double addend) const {
    return AddFOp::create(b, value, number(addend));
  }
  Value where(CmpFPredicate predicate, Value l, Value r, double yes,
              double no) const {
    return SelectOp::create(b, CmpFOp::create(b, predicate, l, r), number(yes),
                            number(no));
  }
  /// Null if there is no rule.
  Value get(Operation *op, unsigned operand) const;

  ImplicitLocOpBuilder &b;
  SmallVector<Value, 3> x;
  Value y;
};
} // namespace

Value Partials::get(Operation *op, unsigned i) const {
  using enum CmpFPredicate;
  using namespace std::numbers;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AddFOp) { return number(1); })
      .Case([&](SubFOp) { return number(i ? -1 : 1); })
      .Case([&](NegFOp) { return number(-1); })
      .Case([&](MulFOp) { return x[1 - i]; })
      .Case([&](math::FmaOp) { return i == 2 ? number(1) : x[1 - i]; })
      .Case([&](DivFOp) { return over(i ? negate(y) : number(1), x[1]); })
      .Case<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(
          [&](auto) { return where(OEQ, y, x[0], 1 - i, i); })
      .Case([&](math::AbsFOp) { return where(OLT, x[0], y, -1, 1); })
      .Case<math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp,
            math::TruncOp>([&](auto) { return number(0); })
      .Case([&](math::ExpOp) { return y; })
      .Case([&](math::Exp2Op) { return times(y, number(ln2)); })
      .Case([&](math::ExpM1Op) { return plus(y, 1); })
      .Case([&](math::LogOp) { return over(number(1), x[0]); })
      .Case([&](math::Log2Op) { return over(number(log2e), x[0]); })
      .Case([&](math::Log1pOp) { return over(number(1), plus(x[0], 1)); })
      .Case([&](math::SqrtOp) { return over(number(0.5), y); })
      .Case([&](math::RsqrtOp) { return over(times(y, number(-0.5)), x[0]); })
      .Case([&](math::SinOp) { return math::CosOp::create(b, x[0]); })
      .Case([&](math::CosOp) { return negate(math::SinOp::create(b, x[0])); })
      .Case([&](math::TanhOp) {
        return math::FmaOp::create(b, negate(y), y, number(1));
      })
      .Case([&](math::AtanOp) {
        return over(number(1), plus(times(x[0], x[0]), 1));
      })
      .Case([&](math::ErfOp) {
        return times(math::ExpOp::create(b, negate(times(x[0], x[0]))),
                     number(2 * inv_sqrtpi));
      })
      .Case([&](math::PowFOp) {
        return i ? times(y, math::LogOp::create(b, x[0]))
                 : times(x[1], math::PowFOp::create(b, x[0], plus(x[1], -1)));
      })
      .Default(Value());
}

/// Forward mode. Stops at an op without a rule, which becomes `obstacle`.
static Value propagate(ImplicitLocOpBuilder &b, Block &body,
                       function_ref<Value(Value)> get, Operation *&obstacle) {
  DenseMap<Value, Value> slopes = {
      {body.getArgument(0), createFloat(b, body.getArgument(0).getType(), 1)}};
  for (Operation &op : body.without_terminator()) {
    auto incoming = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
      return slopes.lookup(operand);
    });
    // Comparisons and casts to integers are constant almost everywhere.
    if (llvm::all_of(incoming, std::logical_not()) ||
        isa<CmpFOp, FPToSIOp, FPToUIOp>(op))
      continue;
    Value result = op.getResult(0);
    Type type = result.getType();
    Partials partials = {b, llvm::map_to_vector<3>(op.getOperands(), get),
                         get(result)};
    Value &slope = slopes[result];
    if (isa<ExtFOp, TruncFOp>(op)) {
      slope = convertElement(b, incoming[0], incoming[0].getType(), type);
      continue;
    }
    if (isa<SelectOp>(op)) {
      auto orZero = [&](Value own) { return own ? own : partials.number(0); };
      slope = SelectOp::create(b, partials.x[0], orZero(incoming[1]),
                               orZero(incoming[2]));
      continue;
    }
    for (auto [number, own] : llvm::enumerate(incoming)) {
      if (!own)
        continue;
      Value term = partials.get(&op, number);
      if (!term) {
        obstacle = &op;
        return nullptr;
      }
      if (!matchPattern(own, m_OneFloat()))
        term = partials.times(term, own);
      slope = slope ? AddFOp::create(b, slope, term) : term;
    }
  }
  return slopes.lookup(body.getTerminator()->getOperand(0));
}

Value ck::differentiate(ImplicitLocOpBuilder &b, Block &body,
                        function_ref<Value(Value)> get) {
  Operation *obstacle = nullptr;
  return propagate(b, body, get, obstacle);
}

Operation *ck::findUndifferentiable(Block &body) {
  // Other threads may be verifying, so the trial uses no value of the program.
  Block trial;
  Location location = body.getParent()->getLoc();
  ImplicitLocOpBuilder b(location, location.getContext());
  b.setInsertionPointToEnd(&trial);
  Operation *obstacle = nullptr;
  propagate(
      b, body,
      [&](Value value) {
        return trial.addArgument(value.getType(), b.getLoc());
      },
      obstacle);
  return obstacle;
}
