//===- TileCode.cpp - Prepares a kernel's body to be run ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// With other open sizes, a kernel groups its terms otherwise, and so rounds
// other numbers. An op that such a grouping can reach is therefore not rounded
// here: it is widened by the most that any rounding could move its result. See
// docs/numerics.md.
//
//===----------------------------------------------------------------------===//

#include "TileInterpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::ck;

using Values = SetVector<Value>;

/// The values that `value` is a copy of, or is computed from.
static SmallVector<Value> getSources(Value value) {
  auto result = dyn_cast<OpResult>(value);
  Operation *op =
      result ? result.getOwner() : value.getParentBlock()->getParentOp();
  if (isa<tile::KernelOp>(op))
    return {};
  if (op->getNumRegions() == 0)
    return op->getOperands();
  auto loop = dyn_cast<scf::ForOp>(op);
  SmallVector<Value> sources(op->getOperands().take_front(loop ? 3 : 1));
  int number = result ? result.getResultNumber()
                      : cast<BlockArgument>(value).getArgNumber() - 1;
  if (number < 0)
    return sources;
  if (loop)
    sources.push_back(loop.getInitArgs()[number]);
  for (Region &region : op->getRegions())
    sources.push_back(region.front().getTerminator()->getOperand(number));
  return sources;
}

static Values withSources(Values values) {
  for (size_t i = 0; i < values.size(); ++i)
    values.insert_range(getSources(values[i]));
  return values;
}

static DenseSet<Value> findAddressing(tile::KernelOp kernel) {
  Values values;
  kernel.walk([&](tile::AccessOpInterface op) {
    if (op->getNumResults())
      return;
    values.insert_range(op.getPosition());
    for (Operation *outer = op->getParentOp(); outer != kernel;
         outer = outer->getParentOp())
      values.insert_range(
          outer->getOperands().take_front(isa<scf::ForOp>(outer) ? 3 : 1));
  });
  return {llvm::from_range, withSources(std::move(values))};
}

/// The open sizes that decide which terms `op` combines.
static std::string getGroupingSizes(Operation *op) {
  std::string letters;
  auto addSide = [&](std::optional<uint64_t> side) {
    tile::Shape shape = tile::getShape(op->getOperand(0).getType());
    for (uint64_t i : {0, 1})
      if (shape[i].letter && side.value_or(i) == i)
        letters += shape[i].letter;
  };
  if (isa<tile::MmaOp>(op))
    addSide(1);
  else if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    addSide(reduce.getSide());
  else if (auto scan = dyn_cast<tile::ScanOp>(op))
    addSide(scan.getSide());
  else if (isa<scf::ForOp>(op) && op->getNumResults())
    for (Value value :
         withSources({llvm::from_range, op->getOperands().take_front(3)}))
      if (auto size = value.getDefiningOp<tile::SizeOp>())
        letters += size.getLetter();
  return letters;
}

/// Sets the code's `groupingSizes`, and gives the values that they can reach.
static DenseSet<Value> findRegrouped(TileCode &code) {
  Values values;
  auto addResults = [&](Operation *op) {
    values.insert_range(op->getResults());
    if (auto loop = dyn_cast<scf::ForOp>(op))
      values.insert_range(loop.getRegionIterArgs());
  };
  if (!code.freeSizes.empty())
    code.kernel.getBody()->walk([&](Operation *op) {
      std::string letters = getGroupingSizes(op);
      code.groupingSizes += letters;
      if (!letters.empty())
        addResults(op);
    });
  // The list grows as it is read.
  for (size_t next = 0; next < values.size();)
    for (Operation *user : Value(values[next++]).getUsers())
      addResults(isa<scf::YieldOp>(user) ? user->getParentOp() : user);
  return {llvm::from_range, values};
}

/// Whether `op` narrows an extreme of values that were widened from its type.
static bool narrowsExtreme(Operation *op) {
  Operation *fold =
      isa<arith::TruncFOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  if (!isa_and_present<tile::ReduceOp, tile::ScanOp>(fold) ||
      fold->getAttrOfType<FoldKindAttr>("kind").getValue() == FoldKind::Sum)
    return false;
  auto widening = fold->getOperand(0).getDefiningOp<arith::ExtFOp>();
  return widening && getElementTypeOrSelf(widening.getIn()) ==
                         getElementTypeOrSelf(op->getResult(0));
}

static bool canRound(Operation *op) {
  return getElementTypeOrSelf(op->getResult(0)).isFloat() &&
         !narrowsExtreme(op) && op->getNumOperands() &&
         !isa<arith::SelectOp, arith::NegFOp, arith::MaximumFOp,
              arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp,
              arith::ExtFOp, arith::BitcastOp, arith::RemFOp, arith::SIToFPOp,
              arith::UIToFPOp, math::AbsFOp, math::CopySignOp, math::ClampFOp,
              math::CeilOp, math::FloorOp, math::RoundOp, math::RoundEvenOp,
              math::TruncOp>(op);
}

static Rule allowAnyRounding(Operation *op, Rule rule) {
  FloatFormat format(cast<FloatType>(getElementTypeOrSelf(op->getResult(0)))
                         .getFloatSemantics());
  bool isCast = isa<arith::TruncFOp>(op);
  bool isSum = isa<arith::AddFOp, arith::SubFOp>(op);
  return [=, rule = std::move(rule)](const Operands &operands) {
    Interval result = rule(operands);
    // Half a unit, and another half where `rule` has hidden the exact result.
    const Interval &exact = isCast ? *operands[0] : result;
    double unit = format.getUlp(1) / (isCast ? 2 : 1);
    // Terms that cancel here may meet in another order there.
    double least = format.smallestNormal;
    for (const Interval *term : ArrayRef(operands).take_front(isSum ? 2 : 0))
      if (std::isfinite(term->lo) && std::isfinite(term->hi))
        least = std::max({least, -term->lo, term->hi});
    if (!exact.hasNumbers() || (!isSum && exact.lo == 0 && exact.hi == 0))
      return result.withBothZeros();
    auto move = [&](double end, double direction) {
      return std::abs(end) > format.largest
                 ? format.round(end)
                 : end + direction * unit * std::max(std::abs(end), least);
    };
    double lo = move(exact.lo, -1), hi = move(exact.hi, 1);
    // Only a sum can change its sign by rounding.
    if (!isSum) {
      lo = exact.lo >= 0 ? std::max(lo, 0.0) : lo;
      hi = exact.hi <= 0 ? std::min(hi, 0.0) : hi;
    }
    return result.include(lo).include(hi).withBothZeros();
  };
}

FailureOr<TileCode> TileCode::create(tile::KernelOp kernel) {
  TileCode code;
  code.kernel = kernel;
  code.addressing = findAddressing(kernel);
  if (ScheduleAttr schedule = kernel.getScheduleAttr();
      !schedule || schedule.getTile().empty())
    code.freeSizes = tile::getOpenSizes(kernel.getSteps(), *kernel.getBody());
  DenseSet<Value> regrouped = findRegrouped(code);

  auto define = [&](Value value) {
    code.slots[value] = code.rules.size();
    code.rules.emplace_back();
  };
  WalkResult walked = kernel.walk([&](Operation *op) -> WalkResult {
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::for_each(region.getArguments(), define);
    for (OpResult result : op->getResults()) {
      define(result);
      if (!tile::isElementwise(op))
        continue;
      FailureOr<Rule> rule = getRule(result);
      if (failed(rule))
        return failure();
      code.rules.back() = regrouped.contains(result) && canRound(op)
                              ? allowAnyRounding(op, std::move(*rule))
                              : std::move(*rule);
    }
    return success();
  });
  if (walked.wasInterrupted())
    return failure();
  return code;
}
