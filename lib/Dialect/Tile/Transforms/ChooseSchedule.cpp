//===- ChooseSchedule.cpp - Complete the schedules ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"
#include "CK/Dialect/Tile/Transforms/Schedules.h"
#include "CK/Dialect/Tile/Utils/ScalarCost.h"
#include "Candidates.h"

namespace mlir::ck::tile {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::ck::tile

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// What an extent that comes at run time is taken to be.
constexpr double kLargeSide = 1 << 20, kManySteps = 8192;
/// A standby whose fixed schedule passes the limits this far gets its own.
constexpr double kStandbyExcess = 2;

static ProblemSize getSize(ContractionOp op, const Contraction &contraction,
                           double dynamicSide) {
  ProblemSize size(contraction, dynamicSide);
  size.epilogueInstructions = countInstructions(*op.getBody());
  return size;
}

static bool mayChooseSplit(const Contraction &contraction) {
  const Schedule &fixed = contraction.schedule;
  return !fixed.splitK && fixed.grid != GridKind::StreamK &&
         !contraction.factors.empty() && !contraction.hasGroups() &&
         !contraction.takesAnyAddress();
}

/// Reports an error if there is none.
static SmallVector<Candidate, 0>
find(ContractionOp op, const Contraction &contraction, const Target &target,
     const ProblemSize &size, bool maySplit, size_t limit) {
  const Schedule &fixed = contraction.schedule;
  if (contraction.isDirect())
    return findDirectSchedules(contraction, target, fixed, size, maySplit);
  std::string complaint;
  auto found = findSchedules(contraction, target, fixed, size, maySplit, limit,
                             complaint);
  if (contraction.isStandby && fixed != fixed.withoutTiling() &&
      (found.empty() || found.front().excess > kStandbyExcess))
    found = findSchedules(contraction, target, fixed.withoutTiling(), size,
                          maySplit, limit, complaint);
  if (found.empty())
    emitError(op.getLoc(), "cannot meet the schedule: ") << complaint;
  return found;
}

FailureOr<SmallVector<ScheduleAttr>> tile::listSchedules(ContractionOp op,
                                                         size_t limit) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  Contraction contraction(op);
  ProblemSize size = getSize(op, contraction, kLargeSide);
  auto found = find(op, contraction, *id->target, size,
                    mayChooseSplit(contraction) && size.isStatic, limit);
  if (found.empty())
    return failure();
  SmallVector<ScheduleAttr> schedules;
  for (Candidate &candidate : MutableArrayRef(found).take_front(limit)) {
    // A user's tile would ask for a product of tiles.
    if (contraction.isDirect()) {
      candidate.schedule.tile.clear();
      candidate.schedule.waves.clear();
    }
    ScheduleAttr schedule = candidate.schedule.getAttr(op.getContext());
    if (candidate.excess == found.front().excess &&
        !llvm::is_contained(schedules, schedule))
      schedules.push_back(schedule);
  }
  return schedules;
}

static void emitScheduled(ImplicitLocOpBuilder &b, ContractionOp op,
                          Contraction contraction, Schedule schedule,
                          Int splits, Int condition) {
  contraction.schedule = std::move(schedule);
  if (contraction.schedule.grid == GridKind::StreamK) {
    Int steps = max(contraction.evaluate(b, contraction.countSteps()), 1);
    Int tiles = contraction.evaluate(b, contraction.countTiles());
    splits = getStreamParts(
        steps,
        getStreamShare(tiles, steps, Int(b, plan::ComputeUnitsOp::create(b))));
  }
  if (!splits.is(1))
    contraction.addAxis(Split, contraction.getExpression(b, splits));
  contraction.schedule.splitK = contraction.schedule.grid == GridKind::StreamK
                                    ? std::nullopt
                                    : splits.getConstant();
  contraction.condition = condition.getBool(b);
  contraction.create(b, op);
}

/// The parts that `small` would split the sum into, or 0 if `large` fills
/// enough of the GPU.
static Int countSplitsAtRunTime(ImplicitLocOpBuilder &b,
                                const Contraction &contraction,
                                const Schedule &large, const Schedule &small) {
  // Parts shorter than this do not repay the second launch.
  constexpr int kMinSumPerSplit = 512;
  auto count = [&](AxisKind kind) {
    return contraction.evaluate(b, contraction.getExtent(kind));
  };
  auto countTiles = [&](const Schedule &schedule) {
    return max(count(Batch) * ceilDiv(count(M), schedule.tile[0]) *
                   ceilDiv(count(N), schedule.tile[1]),
               1);
  };
  Int units(b, plan::ComputeUnitsOp::create(b));
  Int splits = min(min(ceilDiv(units, countTiles(small)), kMaxSplits),
                   count(Step) * count(K) / kMinSumPerSplit);
  return select(isAtMost(countTiles(large) * 2, units), splits, 0);
}

static LogicalResult chooseSchedule(ContractionOp op, const Target &target) {
  Contraction contraction(op);
  if (contraction.isReduction()) {
    if (contraction.schedule.tile.empty())
      scheduleReduction(op, target);
    return success();
  }
  if (contraction.isAttention())
    return scheduleAttention(op, target);
  if (contraction.hasGroups() && contraction.schedule.mayBeSplit())
    return emitError(
        op.getLoc(),
        "cannot meet the schedule: the sums of groups cannot be split");

  ImplicitLocOpBuilder b(op.getLoc(), op);
  bool maySplit = mayChooseSplit(contraction);
  ProblemSize size = getSize(op, contraction, kLargeSide);
  auto found =
      find(op, contraction, target, size, maySplit && size.isStatic, 1);
  if (found.empty())
    return failure();
  const Schedule &choice = found.front().schedule;

  Int condition(b, contraction.condition);
  if (maySplit && !size.isStatic) {
    // Would a problem at the small end of the unknown sizes be split?
    ProblemSize small = getSize(op, contraction, kMaxChosenTile);
    if (!getConstant(contraction.getExtent(Step)) && contraction.isDirect())
      small.steps = kManySteps;
    Contraction plain = contraction;
    plain.schedule.grid = contraction.schedule.grid.value_or(GridKind::Tiles);
    Schedule split =
        find(op, plain, target, small, /*maySplit=*/true, 1).front().schedule;
    if (split.splitK > 1) {
      Int splits = countSplitsAtRunTime(b, contraction, choice, split);
      Int isSplit = isLess(0, splits);
      emitScheduled(b, op, contraction, split, splits, condition && isSplit);
      condition = condition && !isSplit;
    }
  }
  emitScheduled(b, op, contraction, choice, choice.splitK.value_or(1),
                condition);
  op.erase();
  return success();
}

namespace {
struct ChooseSchedule : tile::impl::ChooseSchedulePassBase<ChooseSchedule> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op :
         llvm::make_early_inc_range(getOperation().getOps<ContractionOp>()))
      if (Contraction(op).getAxes(Split).empty() &&
          failed(chooseSchedule(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace
