//===- Folds.cpp - The states that folds merge ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Folds.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum FoldKind;

bool kernel::isState(FoldKind kind, TypeRange types) {
  size_t size = kind == Moments ? 3 : kind == ArgMax || kind == ArgMin ? 2 : 1;
  return types.size() == size &&
         llvm::all_of(types,
                      [](Type type) {
                        return type.isF32() || type.isF64() ||
                               type.isSignlessInteger(32) ||
                               type.isSignlessInteger(64);
                      }) &&
         (size != 2 || types[1].isInteger()) &&
         (size != 3 || (types[0].isFloat() && llvm::all_equal(types)));
}

static TypedAttr getExtreme(Type type, bool isLowest) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type,
                          APFloat::getInf(real.getFloatSemantics(), isLowest));
  auto [low, high] = getIntegerRange(type);
  return IntegerAttr::get(type, isLowest ? low : high);
}

SmallVector<TypedAttr> kernel::getEmptyState(FoldKind kind, TypeRange types) {
  if (kind == Sum || kind == Moments)
    return SmallVector<TypedAttr>(
        types.size(), Builder(types[0].getContext()).getZeroAttr(types[0]));
  if (kind == Product)
    return {Builder(types[0].getContext()).getOneAttr(types[0])};
  SmallVector<TypedAttr> state = {
      getExtreme(types[0], kind == Max || kind == ArgMax)};
  if (types.size() == 2)
    state.push_back(getExtreme(types[1], /*isLowest=*/false));
  return state;
}

/// A count of 0 comes with a `total` of 0.
static Value divideByCount(ImplicitLocOpBuilder &b, Value total, Value count) {
  return arith::DivFOp::create(
      b, total,
      arith::MaxNumFOp::create(b, count, createFloat(b, count.getType(), 1)));
}

/// The same for a `part` of the count. Such whole numbers need none of a
/// division's scaling: one correction of an estimate makes it exact where it
/// can be.
static Value getShare(ImplicitLocOpBuilder &b, Value part, Value count) {
  if (!count.getType().isF32())
    return divideByCount(b, part, count);
  Value one = createFloat(b, count.getType(), 1);
  count = arith::MaxNumFOp::create(b, count, one);
  Value inverse = arith::DivFOp::create(
      b, one, count, arith::FastMathFlags::afn | arith::FastMathFlags::arcp);
  Value share = arith::MulFOp::create(b, part, inverse);
  Value rest =
      math::FmaOp::create(b, arith::NegFOp::create(b, share), count, part);
  return math::FmaOp::create(b, rest, inverse, share);
}

/// Chan, Golub and LeVeque's update, which subtracts no large squares.
static Elements mergeMoments(ImplicitLocOpBuilder &b, ValueRange l,
                             ValueRange r) {
  Value count = arith::AddFOp::create(b, l[0], r[0]);
  Value share = getShare(b, r[0], count);
  Value gap = arith::SubFOp::create(b, r[1], l[1]);
  // In this order, an empty state adds 0 however large the gap is.
  Value weighted =
      arith::MulFOp::create(b, gap, arith::MulFOp::create(b, share, l[0]));
  Value mean = math::FmaOp::create(b, gap, share, l[1]);
  return {count, mean,
          math::FmaOp::create(b, weighted, gap,
                              arith::AddFOp::create(b, l[2], r[2]))};
}

static Value addInPairs(ImplicitLocOpBuilder &b, ArrayRef<Elements> states,
                        function_ref<Value(ValueRange)> getTerm) {
  return mergeStates(b, Sum,
                     llvm::map_to_vector(states,
                                         [&](ValueRange state) {
                                           return Elements{getTerm(state)};
                                         }))
      .front();
}

/// In two passes, which need only one division. Distances from the first mean
/// keep the moments of equal values exact.
static Elements mergeMoments(ImplicitLocOpBuilder &b,
                             ArrayRef<Elements> states) {
  Value first = states.front()[1];
  auto moved = llvm::map_to_vector(states, [&](Elements state) {
    state[1] = arith::SubFOp::create(b, state[1], first);
    return state;
  });
  Value count = addInPairs(b, moved, [](ValueRange s) { return s[0]; });
  Value total = addInPairs(b, moved, [&](ValueRange s) -> Value {
    return arith::MulFOp::create(b, s[0], s[1]);
  });
  Value distance = divideByCount(b, total, count);
  Value squares = addInPairs(b, moved, [](ValueRange s) { return s[2]; });
  for (ValueRange state : moved) {
    Value gap = arith::SubFOp::create(b, state[1], distance);
    squares = math::FmaOp::create(b, arith::MulFOp::create(b, state[0], gap),
                                  gap, squares);
  }
  return {count, arith::AddFOp::create(b, first, distance), squares};
}

static Elements mergePositions(ImplicitLocOpBuilder &b, bool isMax,
                               ValueRange l, ValueRange r) {
  auto beats = [&](Value x, Value y) {
    Value high = isMax ? x : y, low = isMax ? y : x;
    if (x.getType().isInteger())
      return isLess(Int(b, low), Int(b, high));
    // Unordered with a `y` that is a number, `x` is NaN.
    return Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::UGT, high,
                                        low)) &&
           Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, y, y));
  };
  Int isEarlier = isLess(Int(b, r[1]), Int(b, l[1]));
  Int rightWins = beats(r[0], l[0]);
  Value takesRight = (rightWins | (isEarlier && !beats(l[0], r[0]))).getBool(b);
  return llvm::map_to_vector(llvm::seq(2), [&](int i) -> Value {
    return arith::SelectOp::create(b, takesRight, r[i], l[i]);
  });
}

template <typename IntegerOp, typename FloatOp, typename QuietOp = FloatOp>
static Elements mergeNumbers(ImplicitLocOpBuilder &b, Value l, Value r,
                             bool quiet) {
  if (l.getType().isInteger())
    return {IntegerOp::create(b, l, r)};
  if (quiet)
    return {QuietOp::create(b, l, r)};
  return {FloatOp::create(b, l, r)};
}

Elements kernel::mergeStates(ImplicitLocOpBuilder &b, FoldKind kind,
                             ArrayRef<Elements> states, bool quiet) {
  using namespace arith;
  if (states.size() == 1)
    return states.front();
  if (kind == Moments && states.size() > 2)
    return mergeMoments(b, states);
  // In pairs, so that no chain is long.
  size_t half = llvm::PowerOf2Ceil(states.size()) / 2;
  // One instruction takes the extreme of three, if they come in that order.
  if (quiet)
    half = states.size() - 1;
  Elements lhs = mergeStates(b, kind, states.take_front(half), quiet);
  Elements rhs = mergeStates(b, kind, states.drop_front(half), quiet);
  switch (kind) {
  case Sum:
    return mergeNumbers<AddIOp, AddFOp>(b, lhs[0], rhs[0], quiet);
  case Product:
    return mergeNumbers<MulIOp, MulFOp>(b, lhs[0], rhs[0], quiet);
  case Max:
    return mergeNumbers<MaxSIOp, MaximumFOp, MaxNumFOp>(b, lhs[0], rhs[0],
                                                        quiet);
  case Min:
    return mergeNumbers<MinSIOp, MinimumFOp, MinNumFOp>(b, lhs[0], rhs[0],
                                                        quiet);
  case Moments:
    return mergeMoments(b, lhs, rhs);
  case ArgMax:
  case ArgMin:
    return mergePositions(b, kind == ArgMax, lhs, rhs);
  }
  llvm_unreachable("unknown kind of fold");
}

kernel::FoldOp kernel::getShift(kernel::FoldOp fold) {
  Value x, shift;
  if (fold.getKind() != Sum ||
      !matchPattern(fold.getStates().front(),
                    m_Op<math::ExpOp>(m_Op<arith::SubFOp>(
                        matchers::m_Any(&x), matchers::m_Any(&shift)))))
    return nullptr;
  auto maximum = shift.getDefiningOp<kernel::FoldOp>();
  return maximum && maximum.getKind() == Max && maximum.getStates().front() == x
             ? maximum
             : nullptr;
}

Value kernel::createShiftedTerm(ImplicitLocOpBuilder &b, Value difference) {
  Value log2e = createFloat(b, difference.getType(), std::numbers::log2e);
  return FastExp2Op::create(b, arith::MulFOp::create(b, difference, log2e));
}

Value kernel::shiftSum(ImplicitLocOpBuilder &b, Value sum, Value from,
                       Value to) {
  auto fromIs = [&](Value other) -> Value {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, from, other);
  };
  Type type = sum.getType();
  Value factor = math::ExpOp::create(b, arith::SubFOp::create(b, from, to));
  Value shifted = arith::MulFOp::create(b, sum, factor);
  // Terms of -infinity are NaN while they are the greatest, and 0 after that.
  Value wasLowest = fromIs(createFloat(b, type, -INFINITY));
  shifted =
      arith::SelectOp::create(b, wasLowest, createFloat(b, type, 0), shifted);
  return arith::SelectOp::create(b, fromIs(to), sum, shifted);
}

SmallVector<SmallVector<kernel::FoldOp>> kernel::getFoldStages(Block &body,
                                                               bool running) {
  SmallVector<SmallVector<FoldOp>> stages;
  // How many stages must have ended before a value is known.
  DenseMap<Value, size_t> waits;
  for (Operation &op : body) {
    size_t wait = 0;
    for (Value operand : op.getOperands())
      wait = std::max(wait, waits.lookup(operand));
    if (auto fold = dyn_cast<FoldOp>(op)) {
      if (!running || !getShift(fold))
        ++wait;
      stages.resize(std::max(stages.size(), wait));
      stages[wait - 1].push_back(fold);
    }
    for (Value result : op.getResults())
      waits[result] = wait;
  }
  return stages;
}
