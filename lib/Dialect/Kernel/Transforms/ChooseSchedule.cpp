//===- ChooseSchedule.cpp - Complete the schedules ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "CK/Dialect/Kernel/Transforms/Schedules.h"
#include "SizeRanges.h"
#include "Variants.h"
#include "mlir/IR/Remarks.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// What an extent that comes at run time is taken to be.
constexpr double kLargeSide = 1 << 20, kManySteps = 8192;
/// A fallback kernel whose fixed schedule overshoots this far gets its own.
constexpr double kFallbackOvershoot = 2;

static ProblemSize getSize(KernelOpInterface op, const KernelSpec &spec,
                           double dynamicSide) {
  ProblemSize size(spec, dynamicSide);
  size.epilogueInstructions = countInstructions(*op.getBody());
  return size;
}

static bool mayChooseSplit(const KernelSpec &spec) {
  const Schedule &fixed = spec.schedule;
  return !fixed.splitK && fixed.grid != GridKind::StreamK &&
         spec.hasAccumulator() && !spec.hasGroups() && !spec.takesAnyAddress();
}

/// Reports an error if there is none.
static SmallVector<Candidate, 0>
find(KernelOpInterface op, const KernelSpec &spec, const Target &target,
     const ProblemSize &size, bool maySplit, size_t limit) {
  const Schedule &fixed = spec.schedule;
  if (spec.isSimt())
    return findSimtSchedules(spec, target, fixed, size, maySplit);
  if (std::optional<KernelSpec> paired = takeInPairs(spec, target)) {
    ProblemSize inPairs = size;
    inPairs.k /= 2;
    auto found = find(op, *paired, target, inPairs, maySplit, limit);
    for (Candidate &candidate : found)
      candidate.schedule.tile[2] *= 2;
    return found;
  }
  std::string complaint;
  auto found =
      findSchedules(spec, target, fixed, size, maySplit, limit, complaint);
  if (spec.isFallback && fixed != fixed.withoutTiling() &&
      (found.empty() || found.front().overshoot > kFallbackOvershoot))
    found = findSchedules(spec, target, fixed.withoutTiling(), size, maySplit,
                          limit, complaint);
  if (found.empty())
    emitError(op.getLoc(), "cannot meet the schedule: ") << complaint;
  return found;
}

/// Says, if remarks are asked for, how the best schedule compares with the
/// next.
static void explain(KernelOpInterface op, const KernelSpec &spec,
                    const Target &target, const ProblemSize &size,
                    bool maySplit) {
  auto remark = remark::analysis(
      op.getLoc(),
      remark::RemarkOpts::name("Schedule")
          .category("ck-choose-schedule")
          .function(op->getParentOfType<func::FuncOp>().getName()));
  if (!remark)
    return;
  auto found = find(op, spec, target, size, maySplit, /*limit=*/2);
  auto describe = [&](const Candidate &candidate) {
    std::string text;
    llvm::raw_string_ostream os(text);
    os << candidate.schedule.getAttr(op.getContext()) << ", estimated at "
       << std::llround(candidate.cycles) << " cycles";
    if (!candidate.bottleneck.empty())
      os << ", most for " << candidate.bottleneck;
    if (candidate.overshoot > 1)
      os << llvm::formatv(
          ", at {0:f2} times the limit of registers or code size",
          candidate.overshoot);
    return text;
  };
  remark << remark::metric("Chosen", describe(found.front()));
  if (found.size() > 1)
    remark << remark::metric("Next", describe(found[1]));
  remark << remark::metric(
      "Problem",
      llvm::formatv("{0:f0} x {1:f0}x{2:f0}x{3:f0}{4}", size.batch, size.m,
                    size.n, size.steps * size.k,
                    size.isStatic ? "" : ", with guesses for dynamic sizes")
          .str());
}

FailureOr<SmallVector<ScheduleAttr>> kernel::listSchedules(KernelOpInterface op,
                                                           size_t limit) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  KernelSpec spec(op);
  ProblemSize size = getSize(op, spec, kLargeSide);
  auto found = find(op, spec, *id->target, size,
                    mayChooseSplit(spec) && size.isStatic, limit);
  if (found.empty())
    return failure();
  SmallVector<ScheduleAttr> schedules;
  for (Candidate &candidate : MutableArrayRef(found).take_front(limit)) {
    // A user's tile would ask for a matmul of tiles.
    if (spec.isSimt()) {
      candidate.schedule.tile.clear();
      candidate.schedule.waves.clear();
    }
    ScheduleAttr schedule = candidate.schedule.getAttr(op.getContext());
    if (candidate.overshoot == found.front().overshoot &&
        !llvm::is_contained(schedules, schedule))
      schedules.push_back(schedule);
  }
  return schedules;
}

static void emitScheduled(ImplicitLocOpBuilder &b, KernelOpInterface op,
                          KernelSpec spec, Schedule schedule, Int splits,
                          Int condition) {
  spec.schedule = std::move(schedule);
  if (spec.schedule.grid == GridKind::StreamK) {
    Int steps = max(spec.evaluate(b, spec.countSteps()), 1);
    Int tiles = spec.evaluate(b, spec.countTiles());
    splits = getStreamParts(
        steps,
        getStreamShare(tiles, steps, Int(b, plan::ComputeUnitsOp::create(b))));
  }
  if (!splits.is(1))
    spec.addAxis(Split, spec.getExpression(b, splits));
  spec.schedule.splitK = spec.schedule.grid == GridKind::StreamK
                             ? std::nullopt
                             : splits.getConstant();
  spec.condition = condition.getBool(b);
  spec.create(b, op);
}

/// The parts that `small` would split the sum into, or 0 if `large` fills
/// enough of the GPU.
static Int countSplitsAtRunTime(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                                const Schedule &large, const Schedule &small) {
  // Parts shorter than this do not repay the second launch.
  constexpr int kMinSumPerSplit = 512;
  auto count = [&](AxisKind kind) {
    return spec.evaluate(b, spec.getExtent(kind));
  };
  auto countTiles = [&](const Schedule &schedule) {
    return max(count(Batch) * ceilDiv(count(M), schedule.tile[0]) *
                   ceilDiv(count(N), schedule.tile[1]),
               1);
  };
  Int numCUs(b, plan::ComputeUnitsOp::create(b));
  Int splits = min(min(ceilDiv(numCUs, countTiles(small)), kMaxSplits),
                   count(Step) * count(K) / kMinSumPerSplit);
  return select(isAtMost(countTiles(large) * 2, numCUs), splits, 0);
}

/// Emits a variant for each range of the one `side` that comes at run time.
static void emitRanges(ImplicitLocOpBuilder &b, KernelOpInterface op,
                       const KernelSpec &spec, const Target &target,
                       AxisKind side, const Schedule &large) {
  auto findAt = [&](const Schedule &fixed, int64_t length) {
    KernelSpec own = spec;
    own.schedule = fixed;
    ProblemSize size = getSize(op, own, length);
    size.isStatic = true;
    return find(op, own, target, size, mayChooseSplit(own), 1).front();
  };
  Int length = spec.evaluate(b, spec.getExtent(side));
  Variants variants(op, b);
  auto found = findSizeVariants(op, side, large, findAt);
  for (const SizeVariant &variant : found) {
    Int fits = &variant == &found.back();
    for (auto [above, most] : variant.ranges)
      if (!fits.is(1))
        fits = fits | ((above < 0 ? 1 : isLess(above, length)) &&
                       isAtMost(length, most));
    emitScheduled(b, op, spec, variant.schedule,
                  variant.schedule.splitK.value_or(1), variants.take(fits));
  }
}

static LogicalResult chooseSchedule(KernelOpInterface op,
                                    const Target &target) {
  KernelSpec spec(op);
  if (spec.isRowReduction()) {
    if (spec.schedule.tile.empty())
      scheduleReduction(op, target);
    return success();
  }
  if (spec.hasGroups() && spec.schedule.mayBeSplit())
    return emitError(
        op.getLoc(),
        "cannot meet the schedule: the sums of groups cannot be split");

  ImplicitLocOpBuilder b(op.getLoc(), op);
  bool maySplit = mayChooseSplit(spec);
  ProblemSize size = getSize(op, spec, kLargeSide);
  auto found = find(op, spec, target, size, maySplit && size.isStatic, 1);
  if (found.empty())
    return failure();
  const Schedule &choice = found.front().schedule;
  explain(op, spec, target, size, maySplit && size.isStatic);

  if (std::optional<AxisKind> side = getOnlyDynamicSide(spec);
      side && !spec.isSimt() && !spec.hasGroups() &&
      spec.schedule.tile.empty() && !spec.isFallback &&
      !spec.takesAnyAddress()) {
    emitRanges(b, op, spec, target, *side, choice);
    op.erase();
    return success();
  }
  Int condition(b, spec.condition);
  if (maySplit && !size.isStatic) {
    // Would a problem at the small end of the unknown sizes be split?
    ProblemSize small = getSize(op, spec, kMaxChosenTile);
    if (!getConstant(spec.getExtent(Step)) && spec.isSimt())
      small.steps = kManySteps;
    KernelSpec plain = spec;
    plain.schedule.grid = spec.schedule.grid.value_or(GridKind::Tiles);
    Schedule split =
        find(op, plain, target, small, /*maySplit=*/true, 1).front().schedule;
    if (split.splitK > 1) {
      explain(op, plain, target, small, /*maySplit=*/true);
      Int splits = countSplitsAtRunTime(b, spec, choice, split);
      Int isSplit = isLess(0, splits);
      emitScheduled(b, op, spec, split, splits, condition && isSplit);
      condition = condition && !isSplit;
    }
  }
  emitScheduled(b, op, spec, choice, choice.splitK.value_or(1), condition);
  op.erase();
  return success();
}

namespace {
struct ChooseSchedule : kernel::impl::ChooseSchedulePassBase<ChooseSchedule> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op : getHostOps<KernelOpInterface>(getOperation()))
      if (KernelSpec(op).getAxes(Split).empty() &&
          failed(chooseSchedule(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace
