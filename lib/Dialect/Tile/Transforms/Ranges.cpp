//===- Ranges.cpp - What is known of a kernel's indices -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Transforms/Ranges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// No access is wider, so no greater divisor matters.
constexpr int64_t kMaxDivisor = 1 << 16;
/// Below this, sums cannot overflow.
constexpr int64_t kLimit = int64_t(1) << 60;

static int64_t getDivisor(int64_t number) {
  return int64_t(1) << llvm::countr_zero(uint64_t(number | kMaxDivisor));
}

static IndexRange getExact(int64_t number) {
  return {number, number, getDivisor(number), double(number)};
}

wave::Point Ranges::getShape(Value value) const {
  if (!isa<RankedTensorType>(value.getType()))
    return {1, 1};
  auto [rows, columns] = tile::getShape(value.getType());
  return {resolve(rows), resolve(columns)};
}

AffineExpr Ranges::resolve(AffineExpr extent) const {
  return extent.replaceDims(llvm::map_to_vector(sizes, [&](int size) {
    return getAffineConstantExpr(size, extent.getContext());
  }));
}

int Ranges::getStep(unsigned axis) const {
  kernel::TilesOp op = dataflow.op;
  return resolve(*Extent::get(op.getSteps()[axis]));
}

constexpr double kTypicalExtent = 4096;

IndexRange Ranges::get(AffineExpr extent) const {
  if (std::optional<int64_t> known = kernel::getConstant(extent))
    return getExact(*known);
  return {0, dataflow.has64BitOffsets ? INT64_MAX : kMaxNarrowExtent,
          getDivisor(extent.getLargestKnownDivisor()), kTypicalExtent};
}

/// What counts from `begin` by `step` while it is below `end`.
static IndexRange getCounter(IndexRange begin, IndexRange end,
                             IndexRange step) {
  IndexRange range = {begin.low, end.high,
                      std::min(begin.divisor, step.divisor),
                      (begin.typical + end.typical - step.typical) / 2};
  if (step.low < 1)
    range.divisor = 1;
  else if (begin.low == begin.high && step.low == step.high &&
           range.isWithin(kLimit))
    range.high = begin.low + std::max<int64_t>(end.high - 1 - begin.low, 0) /
                                 step.low * step.low;
  return range;
}

IndexRange Ranges::find(BlockArgument argument) const {
  kernel::TilesOp op = dataflow.op;
  unsigned number = argument.getArgNumber();
  if (auto loop = scf::getForInductionVarOwner(argument))
    return getCounter(get(loop.getLowerBound()), get(loop.getUpperBound()),
                      get(loop.getStep()));
  if (argument.getOwner() != &dataflow.body)
    return {};
  if (ArrayRef<kernel::Axis> grid = op.getAxes().getAxes();
      number < grid.size())
    return getCounter(getExact(0), get(resolve(grid[number].extent)),
                      getExact(getStep(number)));
  std::optional<int64_t> constant =
      getConstantIntValue(op.getSources()[number - op.getSteps().size()]);
  return constant ? getExact(*constant) : IndexRange{.typical = kTypicalExtent};
}

/// `operation` is monotonic in each operand, and takes no more than `limit`.
static IndexRange combine(IndexRange l, IndexRange r, int64_t limit,
                          int64_t divisor, auto operation) {
  IndexRange range;
  range.divisor = std::min(divisor, kMaxDivisor);
  range.typical = operation(l.typical, r.typical);
  if (l.isWithin(limit) && r.isWithin(limit))
    std::tie(range.low, range.high) = std::minmax<int64_t>(
        {operation(l.low, r.low), operation(l.low, r.high),
         operation(l.high, r.low), operation(l.high, r.high)});
  return range;
}

IndexRange Ranges::find(Value value) const {
  using namespace arith;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return find(argument);
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return getExact(*constant);
  if (AffineExpr dim = dataflow.getDim(value))
    return get(dim);
  Operation *op = value.getDefiningOp();
  if (auto size = dyn_cast<SizeOp>(op))
    return getExact(resolve(*Extent::get(size.getLetterAttr())));
  if (auto choice = dyn_cast<SelectOp>(op)) {
    IndexRange l = get(choice.getTrueValue()), r = get(choice.getFalseValue());
    return {std::min(l.low, r.low), std::max(l.high, r.high),
            std::min(l.divisor, r.divisor), std::max(l.typical, r.typical)};
  }
  if (isa<IndexCastOp, ExtSIOp, TruncIOp>(op))
    return get(op->getOperand(0));
  if (!isElementwise(op) || op->getNumOperands() != 2 || isa<CmpFOp>(op))
    return {};

  IndexRange l = get(op->getOperand(0)), r = get(op->getOperand(1));
  int64_t common = std::min(l.divisor, r.divisor);
  bool dividesNatural = l.low >= 0 && r.low >= 1;
  return TypeSwitch<Operation *, IndexRange>(op)
      .Case([&](AddIOp) { return combine(l, r, kLimit, common, std::plus()); })
      .Case([&](SubIOp) { return combine(l, r, kLimit, common, std::minus()); })
      .Case([&](MulIOp) {
        return combine(l, r, int64_t(1) << 31, l.divisor * r.divisor,
                       std::multiplies());
      })
      .Case([&](MinSIOp) {
        return IndexRange{std::min(l.low, r.low), std::min(l.high, r.high),
                          common, std::min(l.typical, r.typical)};
      })
      .Case([&](MaxSIOp) {
        return IndexRange{std::max(l.low, r.low), std::max(l.high, r.high),
                          common, std::max(l.typical, r.typical)};
      })
      .Case<DivSIOp, DivUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp>(
          [&](auto) {
            if (!dividesNatural)
              return IndexRange();
            bool roundsUp = isa<CeilDivSIOp, CeilDivUIOp>(op);
            return IndexRange{l.low / r.high,
                              l.high / r.low +
                                  (roundsUp && l.high % r.low != 0),
                              1, l.typical / std::max(r.typical, 1.0)};
          })
      .Case<RemSIOp, RemUIOp>([&](auto) {
        return dividesNatural ? IndexRange{0, std::min(l.high, r.high - 1),
                                           common, r.typical / 2}
                              : IndexRange();
      })
      .Default(IndexRange());
}

IndexRange Ranges::get(Value value) const {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  IndexRange range = find(value);
  if (Operation *op = value.getDefiningOp())
    range.isLoaded =
        isa<AccessOpInterface>(op) ||
        (isElementwise(op) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return operand.getType().isIntOrIndex() && get(operand).isLoaded;
         }));
  // A narrow integer wraps, which keeps its low bits.
  if (auto type = dyn_cast<IntegerType>(value.getType());
      type && (!llvm::isIntN(type.getWidth(), range.low) ||
               !llvm::isIntN(type.getWidth(), range.high))) {
    range.low = llvm::minIntN(type.getWidth());
    range.high = llvm::maxIntN(type.getWidth());
  }
  return known[value] = range;
}

double Ranges::countRuns(Block *block) const {
  // Branches mostly guard what is rare, such as masks.
  constexpr double kTaken = 0.25;
  if (block == &dataflow.body)
    return 1;
  double runs = countRuns(block->getParentOp()->getBlock());
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  if (!loop)
    return runs * (getLoopAround(block) ? kTaken : 1);
  IndexRange begin = get(loop.getLowerBound()), end = get(loop.getUpperBound());
  double span = end.typical - begin.typical,
         step = std::max(get(loop.getStep()).typical, 1.0);
  if (begin.isLoaded || end.isLoaded)
    span = std::min(double(end.high) - double(begin.low), kTypicalExtent / 2);
  // Guesses at several run-time extents may cancel.
  else if (dataflow.getChainEnd(loop) && end.high > kMaxNarrowExtent / 4)
    span = std::max(span, kTypicalExtent / 4);
  if (begin.low == begin.high && end.low == end.high)
    return runs * std::max(std::ceil(span / step), 1.0);
  // Spans are mostly round, and leave half of a step of another size empty.
  constexpr int64_t kRound = 128;
  double unit = std::gcd(int64_t(step), kRound);
  return runs * std::max((span + (step - unit) / 2) / step, 1.0);
}

double Ranges::countWorkgroups() const {
  kernel::TilesOp op = dataflow.op;
  double count = 1;
  for (auto [number, axis] : llvm::enumerate(op.getAxes().getAxes())) {
    // An unknown batch is likely short.
    constexpr double kTypicalBatch = 16;
    int step = getStep(number);
    count *= step == 1 && !kernel::getConstant(axis.extent) &&
                     number + 1 != op.getSteps().size()
                 ? kTypicalBatch
                 : std::ceil(get(resolve(axis.extent)).typical / step);
  }
  return std::max(count, 1.0);
}
