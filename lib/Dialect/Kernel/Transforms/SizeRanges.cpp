//===- SizeRanges.cpp - Schedules by run-time size ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "SizeRanges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

std::optional<AxisKind> kernel::getOnlyDynamicSide(const KernelSpec &spec) {
  auto dynamic = llvm::filter_to_vector(
      std::array{Batch, Step, M, N, K},
      [&](AxisKind kind) { return !getConstant(spec.getExtent(kind)); });
  if (dynamic.size() != 1 || (dynamic[0] != M && dynamic[0] != N))
    return std::nullopt;
  return dynamic[0];
}

namespace {
struct Bounds {
  /// Narrows them by what `condition`, which holds, says of `size`.
  void assume(Value condition, Value size);

  int64_t least = 0, most = INT32_MAX;
};
} // namespace

void Bounds::assume(Value condition, Value size) {
  using enum arith::CmpIPredicate;
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    for (Value part : both->getOperands())
      assume(part, size);
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  if (!comparison || !llvm::is_contained(comparison->getOperands(), size))
    return;
  bool isOnLeft = comparison.getLhs() == size;
  int64_t limit =
      getConstantIntValue(comparison->getOperand(isOnLeft)).value_or(-1);
  arith::CmpIPredicate predicate = comparison.getPredicate();
  if (limit < 0 || limit > INT32_MAX || predicate == ne)
    return;
  bool isLess = llvm::is_contained({slt, sle, ult, ule}, predicate);
  int64_t gap = llvm::is_contained({slt, ult, sgt, ugt}, predicate);
  if (predicate == eq || isLess == isOnLeft)
    most = std::min(most, limit - gap);
  if (predicate == eq || isLess != isOnLeft)
    least = std::max(least, limit + gap);
}

/// What the checks of the plan around `op` allow of `extent`.
static Bounds getBounds(KernelOpInterface op, AffineExpr extent) {
  int64_t unit = extent.getLargestKnownDivisor();
  Bounds bounds;
  if (auto symbol = dyn_cast<AffineSymbolExpr>(extent.floorDiv(unit)))
    for (auto check : op->getBlock()->getOps<plan::CheckOp>())
      bounds.assume(check.getCondition(),
                    op.getSymbols()[symbol.getPosition()]);
  unit = std::min<int64_t>(unit, INT32_MAX);
  return {std::max<int64_t>(bounds.least, 1) * unit, bounds.most * unit};
}

/// The lengths at which schedules are compared: the ends of whole MMAs, and
/// later four in each octave.
static SmallVector<int64_t> listLengths(Bounds bounds) {
  constexpr int64_t kUnit = 16, kDense = 2048, kLongest = 1 << 16;
  SmallVector<int64_t> lengths;
  for (int64_t length = kUnit; length <= kLongest;) {
    if (length >= bounds.least)
      lengths.push_back(std::min(length, bounds.most));
    if (length >= bounds.most)
      break;
    int64_t octave = llvm::bit_floor(uint64_t(length));
    length += length < kDense ? std::max(octave / 4, kUnit) : octave;
  }
  return lengths;
}

SmallVector<SizeVariant, 0> kernel::findSizeVariants(KernelOpInterface op,
                                                     AxisKind side,
                                                     const Schedule &large,
                                                     ScheduleFinder find) {
  // Each variant is a kernel to compile. Its gains at all lengths, multiplied,
  // must be this much.
  constexpr size_t kMostVariants = 7;
  constexpr double kLeastGain = 1.12;
  KernelSpec spec(op);
  Bounds bounds = getBounds(op, spec.getExtent(side));
  SmallVector<int64_t> lengths = listLengths(bounds);

  // The candidates are the best at some of the lengths. The first is chosen.
  SmallVector<Schedule, 0> candidates;
  if (lengths.empty() || lengths.back() != bounds.most)
    candidates.push_back(large);
  for (int64_t length : llvm::reverse(lengths))
    if (llvm::popcount(uint64_t(length)) == 1 || length % 3 == 0 ||
        length == lengths.back())
      if (Schedule best = find(spec.schedule, length).schedule;
          !llvm::is_contained(candidates, best))
        candidates.push_back(best);
  auto cycles =
      llvm::map_to_vector<0>(candidates, [&](const Schedule &schedule) {
        return llvm::map_to_vector(lengths, [&](int64_t length) {
          return find(schedule, length).cycles;
        });
      });

  SmallVector<size_t> owners(lengths.size(), 0);
  auto getGain = [&](size_t candidate) {
    double gain = 1;
    for (auto [i, owner] : llvm::enumerate(owners))
      gain *= std::max(cycles[owner][i] / cycles[candidate][i], 1.0);
    return gain;
  };
  for (size_t count = 1; count < kMostVariants; ++count) {
    size_t next = std::ranges::max(
        llvm::to_vector(llvm::seq(candidates.size())), {}, getGain);
    if (getGain(next) < kLeastGain)
      break;
    for (auto [i, owner] : llvm::enumerate(owners))
      if (cycles[next][i] < cycles[owner][i])
        owner = next;
  }

  SmallVector<SizeVariant, 0> variants;
  for (size_t candidate : llvm::reverse(llvm::seq(candidates.size()))) {
    SizeVariant variant = {candidates[candidate], {}};
    for (auto [i, owner] : llvm::enumerate(owners)) {
      if (owner != candidate)
        continue;
      if (i == 0 || owners[i - 1] != candidate)
        variant.ranges.emplace_back(i == 0 ? -1 : lengths[i - 1], 0);
      variant.ranges.back().second = lengths[i];
    }
    if (candidate == 0 || !variant.ranges.empty())
      variants.push_back(std::move(variant));
  }
  return variants;
}
