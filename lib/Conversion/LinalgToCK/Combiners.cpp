//===- Combiners.cpp - How a linalg body accumulates ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Combiners.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;
using NaN = Combiner::NaN;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

Slice::Slice(Block &body, ValueRange values) {
  DenseSet<Value> needed(llvm::from_range, values);
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  for (Operation &op : llvm::reverse(body)) {
    if (llvm::any_of(op.getResults(), isNeeded)) {
      ops.push_back(&op);
      needed.insert_range(op.getOperands());
    }
  }
  std::ranges::reverse(ops);
  arguments = llvm::filter_to_vector(body.getArguments(), isNeeded);
}

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static FailureOr<Combiner> matchBinary(Operation *op, Value accumulator) {
  struct Row {
    StringLiteral name;
    FoldKind kind;
    bool isUnsigned = false;
    NaN nan = NaN::Wins;
  };
  using enum FoldKind;
  static constexpr Row rows[] = {{"arith.addf", Sum},
                                 {"arith.addi", Sum},
                                 {"arith.mulf", Product},
                                 {"arith.muli", Product},
                                 {"arith.maximumf", Max},
                                 {"arith.minimumf", Min},
                                 {"arith.maxnumf", Max, false, NaN::Loses},
                                 {"arith.minnumf", Min, false, NaN::Loses},
                                 {"arith.maxsi", Max},
                                 {"arith.minsi", Min},
                                 {"arith.maxui", Max, true},
                                 {"arith.minui", Min, true},
                                 {"arith.ori", Max, true},
                                 {"arith.andi", Min, true}};
  const Row *row = llvm::find_if(rows, [&](const Row &candidate) {
    return candidate.name == op->getName().getStringRef();
  });
  if (row == std::end(rows) ||
      !llvm::is_contained(op->getOperands(), accumulator) ||
      (isa<arith::OrIOp, arith::AndIOp>(op) &&
       !accumulator.getType().isInteger(1)))
    return failure();
  return Combiner{row->kind, op->getOperand(op->getOperand(0) == accumulator),
                  accumulator, row->isUnsigned, row->nan};
}

/// Reads a condition that says whether a term is strictly better than the best.
static FailureOr<Combiner> matchImprovement(Value condition) {
  auto describe = [](auto compare, bool isGreater) {
    return Combiner{isGreater ? FoldKind::Max : FoldKind::Min, compare.getLhs(),
                    compare.getRhs()};
  };
  if (auto compare = condition.getDefiningOp<arith::CmpIOp>()) {
    IntegerTest test = compare.getPredicate();
    if (test != IntegerTest::sgt && test != IntegerTest::slt)
      return failure();
    return describe(compare, test == IntegerTest::sgt);
  }
  if (auto compare = condition.getDefiningOp<arith::CmpFOp>()) {
    FloatTest test = compare.getPredicate();
    if (test != FloatTest::OGT && test != FloatTest::OLT)
      return failure();
    Combiner combiner = describe(compare, test == FloatTest::OGT);
    combiner.nan = NaN::Skipped;
    return combiner;
  }
  // TOSA's: better or NaN, unless the best is NaN already.
  auto both = condition.getDefiningOp<arith::AndIOp>();
  auto compare = both ? both.getLhs().getDefiningOp<arith::CmpFOp>() : nullptr;
  auto guard = both ? both.getRhs().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!compare || !guard || guard.getPredicate() != FloatTest::ORD ||
      guard.getLhs() != compare.getRhs() ||
      guard.getRhs() != compare.getRhs() ||
      !llvm::is_contained({FloatTest::UGT, FloatTest::ULT},
                          compare.getPredicate()))
    return failure();
  return describe(compare, compare.getPredicate() == FloatTest::UGT);
}

/// Matches a result that is the sum or the extreme itself.
static FailureOr<Combiner> matchValue(Value yielded, Value accumulator) {
  Operation *update = yielded.getDefiningOp();
  auto select = dyn_cast_if_present<arith::SelectOp>(update);
  if (!update)
    return failure();
  if (!select)
    return matchBinary(update, accumulator);
  // TOSA's way to ignore NaN: the term is compared with itself.
  if (auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
      test && test.getPredicate() == FloatTest::UNO &&
      test.getLhs() == test.getRhs() && select.getTrueValue() == accumulator) {
    FailureOr<Combiner> inner = matchValue(select.getFalseValue(), accumulator);
    if (failed(inner) || inner->term != test.getLhs() ||
        inner->kind == FoldKind::Sum || inner->kind == FoldKind::Product ||
        inner->nan == NaN::Loses)
      return failure();
    inner->nan = NaN::Skipped;
    return inner;
  }
  FailureOr<Combiner> combiner = matchImprovement(select.getCondition());
  if (failed(combiner) || combiner->accumulator != accumulator ||
      select.getTrueValue() != combiner->term ||
      select.getFalseValue() != accumulator)
    return failure();
  return combiner;
}

/// Matches a result that records the loop's index when another one improves.
static FailureOr<Combiner> matchPosition(linalg::LinalgOp op, Value yielded,
                                         Value accumulator) {
  auto select = yielded.getDefiningOp<arith::SelectOp>();
  if (!select || select.getFalseValue() != accumulator ||
      op.getNumReductionLoops() != 1 ||
      !(accumulator.getType().isInteger(32) ||
        accumulator.getType().isInteger(64)))
    return failure();
  auto cast = select.getTrueValue().getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  FailureOr<Combiner> combiner = matchImprovement(select.getCondition());
  if (!index || failed(combiner) ||
      op.getIteratorTypesArray()[index.getDim()] !=
          utils::IteratorType::reduction)
    return failure();

  for (auto [other, update] :
       llvm::zip_equal(op.getRegionOutputArgs(),
                       op.getBlock()->getTerminator()->getOperands())) {
    FailureOr<Combiner> best = matchValue(update, other);
    if (other != combiner->accumulator || failed(best) || best->isUnsigned ||
        best->kind != combiner->kind || best->term != combiner->term)
      continue;
    // Once the best is NaN, an ordered comparison with it fails.
    combiner->stopsAtNaN =
        best->nan == NaN::Wins && combiner->nan == NaN::Skipped;
    if (best->nan != combiner->nan && !combiner->stopsAtNaN)
      return failure();
    combiner->position = cast;
    combiner->bestPosition = accumulator;
    return combiner;
  }
  return failure();
}

FailureOr<Combiner> Combiner::match(linalg::LinalgOp op, unsigned result) {
  Value yielded = op.getBlock()->getTerminator()->getOperand(result);
  Value accumulator = op.getRegionOutputArgs()[result];
  FailureOr<Combiner> combiner = matchValue(yielded, accumulator);
  if (failed(combiner))
    combiner = matchPosition(op, yielded, accumulator);
  if (failed(combiner) ||
      (combiner->isUnsigned && accumulator.getType().isInteger(64)))
    return failure();
  for (BlockArgument read : Slice(*op.getBlock(), combiner->term).arguments)
    if (llvm::is_contained(op.getRegionOutputArgs(), read))
      return failure();
  return combiner;
}

bool Combiner::ignores(Attribute value, Attribute initial) const {
  if (position)
    return false;
  if (kind == FoldKind::Sum)
    return matchPattern(value, m_Zero()) ||
           matchPattern(value, m_AnyZeroFloat());
  if (kind == FoldKind::Product)
    return matchPattern(value, m_One()) || matchPattern(value, m_OneFloat());
  if (auto real = dyn_cast<FloatAttr>(value)) {
    double bound = isMax() ? -INFINITY : INFINITY;
    if (auto first = dyn_cast_if_present<FloatAttr>(initial))
      bound = first.getValueAsDouble();
    else if (nan == NaN::Loses)
      return false;
    return isMax() ? real.getValueAsDouble() <= bound
                   : real.getValueAsDouble() >= bound;
  }
  auto integer = dyn_cast<IntegerAttr>(value);
  if (!integer)
    return false;
  APInt bits = integer.getValue();
  if (!isUnsigned)
    bits.flipBit(bits.getBitWidth() - 1);
  return value == initial || (isMax() ? bits.isZero() : bits.isAllOnes());
}

//===----------------------------------------------------------------------===//
// Folding
//===----------------------------------------------------------------------===//

namespace {
/// Writes a combiner's fold, in a type that folds take.
struct Folder {
  Value widen(Value value) const;
  Value narrow(Value value) const;
  Value fold(FoldKind kind, Value value) const {
    return FoldOp::create(b, kind, value).getResult(0);
  }
  Value isNaN(Value value) const {
    return arith::CmpFOp::create(b, FloatTest::UNO, value, value);
  }
  /// `value`, or what never wins where `isSkipped`.
  Value skip(Value isSkipped, Value value) const {
    Value worst = createFloat(b, value.getType(),
                              combiner.isMax() ? -INFINITY : INFINITY);
    return arith::SelectOp::create(b, isSkipped, worst, value);
  }
  Value foldExtreme(Value term, Value initial) const;
  Value foldPosition(Value term, Value initial, Value position,
                     Value first) const;

  ImplicitLocOpBuilder &b;
  const Combiner &combiner;
};
} // namespace

Value Folder::widen(Value value) const {
  Type type = value.getType();
  unsigned width = type.getIntOrFloatBitWidth();
  if (type.isFloat())
    return convertElement(b, value, type, width == 64 ? type : b.getF32Type());
  if (combiner.isUnsigned)
    return arith::ExtUIOp::create(b, b.getIntegerType(width < 32 ? 32 : 64),
                                  value);
  return convertElement(b, value, type, b.getIntegerType(std::max(width, 32U)));
}

Value Folder::narrow(Value value) const {
  Type type = combiner.accumulator.getType();
  if (type == value.getType())
    return value;
  if (type.isFloat())
    return arith::TruncFOp::create(b, type, value);
  return arith::TruncIOp::create(b, type, value);
}

Value Folder::foldExtreme(Value term, Value initial) const {
  bool isMax = combiner.isMax();
  if (term.getType().isInteger()) {
    Value extreme = fold(combiner.kind, term);
    return isMax ? Value(arith::MaxSIOp::create(b, extreme, initial))
                 : arith::MinSIOp::create(b, extreme, initial);
  }
  Value extreme =
      fold(combiner.kind,
           combiner.nan == NaN::Wins ? term : skip(isNaN(term), term));
  Value result = isMax ? Value(arith::MaximumFOp::create(b, extreme, initial))
                       : arith::MinimumFOp::create(b, extreme, initial);
  APFloat known(0.0);
  if (combiner.nan != NaN::Loses ||
      (matchPattern(initial, m_ConstantFloat(&known)) && !known.isNaN()))
    return result;
  Value isNumber = arith::CmpFOp::create(b, FloatTest::ORD, term, term);
  Value numbers =
      fold(FoldKind::Max, arith::ExtUIOp::create(b, b.getI32Type(), isNumber));
  Value hasNumber = arith::CmpIOp::create(b, IntegerTest::sgt, numbers,
                                          createInteger(b, b.getI32Type(), 0));
  return arith::SelectOp::create(
      b, arith::AndIOp::create(b, hasNumber, isNaN(initial)), extreme, result);
}

Value Folder::foldPosition(Value term, Value initial, Value position,
                           Value first) const {
  bool isMax = combiner.isMax();
  if (combiner.stopsAtNaN) {
    Value never = createInteger(b, position.getType(),
                                getIntegerRange(position.getType()).second);
    Value end = fold(FoldKind::Min,
                     arith::SelectOp::create(b, isNaN(term), position, never));
    term =
        skip(arith::CmpIOp::create(b, IntegerTest::sge, position, end), term);
  } else if (combiner.nan == NaN::Skipped) {
    term = skip(isNaN(term), term);
  }
  auto best = FoldOp::create(b, isMax ? FoldKind::ArgMax : FoldKind::ArgMin,
                             {term, position});
  Value improves;
  if (term.getType().isInteger()) {
    improves =
        arith::CmpIOp::create(b, isMax ? IntegerTest::sgt : IntegerTest::slt,
                              best.getResult(0), initial);
  } else {
    improves = arith::CmpFOp::create(b, isMax ? FloatTest::UGT : FloatTest::ULT,
                                     best.getResult(0), initial);
    improves = arith::AndIOp::create(
        b, improves,
        arith::CmpFOp::create(b, FloatTest::ORD, initial, initial));
  }
  return arith::SelectOp::create(b, improves, best.getResult(1), first);
}

Value Combiner::fold(ImplicitLocOpBuilder &b,
                     function_ref<Value(Value)> map) const {
  Folder folder = {b, *this};
  Value wide = folder.widen(map(term)),
        initial = folder.widen(map(accumulator));
  if (position)
    return folder.foldPosition(wide, initial, map(position), map(bestPosition));
  if (kind == FoldKind::Max || kind == FoldKind::Min)
    return folder.narrow(folder.foldExtreme(wide, initial));
  Value all = folder.fold(kind, wide);
  bool isFloat = all.getType().isFloat();
  if (kind == FoldKind::Product)
    return folder.narrow(isFloat ? Value(arith::MulFOp::create(b, all, initial))
                                 : arith::MulIOp::create(b, all, initial));
  return folder.narrow(isFloat ? Value(arith::AddFOp::create(b, all, initial))
                               : arith::AddIOp::create(b, all, initial));
}
