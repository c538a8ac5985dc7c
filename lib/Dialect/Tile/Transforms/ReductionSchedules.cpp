//===- ReductionSchedules.cpp - Choosing for reductions -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A reduction waits for memory, so the choice is by rules: whole cache lines,
// several loads in flight in each lane, and enough workgroups.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "Candidates.h"

#include "CK/Dialect/Tile/Utils/Folds.h"
#include "CK/Dialect/Tile/Utils/Peeling.h"
#include "CK/Dialect/Tile/Utils/ScalarCost.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

constexpr int kThreads = 256, kMostThreads = 512, kLineBytes = 128;
/// A lane's elements of a tile. To keep a row, it may have twice as many.
constexpr int kShare = 32;
/// What an extent that comes at run time is taken to be.
constexpr int64_t kLarge = 1 << 20;

/// The least power of two that covers `count` in parts of `unit`, up to `most`.
static int cover(int64_t count, int64_t unit, int most) {
  return std::min<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(std::max<int64_t>(count, 1), unit)),
      most);
}

/// Whether a variant is so seldom taken that its size counts more than its
/// speed.
static bool isRare(const Contraction &contraction) {
  return contraction.isFar ||
         (contraction.isStandby && contraction.alignment == 1);
}

/// The inputs that vary along a row, but are the same for all rows.
static int countCommonInputs(const Contraction &contraction) {
  return llvm::count_if(contraction.inputs,
                        [&](const Access &input) {
                          return contraction.variesWithinSum(input);
                        }) -
         ReductionTiling::getStreamed(contraction).size();
}

Schedule tile::chooseReductionTile(const Contraction &contraction,
                                   const Target &target,
                                   std::optional<int64_t> length,
                                   bool mustCover) {
  auto [fastSide, width] = ReductionTiling::getFastSide(contraction);
  int64_t rows = getConstant(contraction.getExtent(M)).value_or(kLarge);
  int64_t k = std::max<int64_t>(length.value_or(kLarge), 1);
  int lineLanes =
      std::clamp(kLineBytes / width / contraction.getLeader().getElementBytes(),
                 1, target.waveSize);
  int inputs = ReductionTiling::getStreamed(contraction).size();
  // Each narrow access has an address and a mask of its own.
  int share = std::min(kShare / cover(inputs, 2, 4), std::max(8 * width, 16));
  if (isRare(contraction))
    share = 4;
  share = std::max(share, width);

  // Along each side: a thread's run, and the threads.
  Point runs = {1, 1}, threads = {1, 1};
  runs[fastSide] = width;
  if (fastSide == 0)
    threads[0] = cover(rows, width, lineLanes);
  // Inputs that all rows share take registers too. A row that needs several
  // waves anyway is spread further.
  bool spreads = mustCover && countCommonInputs(contraction) > 1 &&
                 k > int64_t(share) * target.waveSize;
  threads[1] = cover(k, std::max(spreads ? share / 2 : share, width) / runs[0],
                     (mustCover ? kMostThreads : kThreads) / threads[0]);
  // Half as many threads take a third turn rather than leave a fourth of the
  // tile empty.
  if (int64_t half = threads[1] / 2 * runs[1];
      threads[1] > kThreads && k <= 3 * half && 3 * width <= share)
    threads[1] /= 2;

  // More threads share a row for whole lines, or to fill the GPU.
  int64_t groups =
      llvm::divideCeil(rows, runs[0]) *
      std::min(getConstant(contraction.getExtent(Batch)).value_or(1), kLarge);
  while (2 * threads[1] * runs[1] <= k && threads[0] * threads[1] < kThreads &&
         ((fastSide == 1 && threads[1] < lineLanes) ||
          groups < int64_t(target.units) * kThreads / threads[1]))
    threads[1] *= 2;
  threads[0] = std::max(
      {threads[0], cover(rows, runs[0], std::max(kThreads / threads[1], 1)),
       target.waveSize / threads[1]});

  int64_t turn = threads[1] * runs[1];
  int64_t turns =
      std::min<int64_t>(llvm::divideCeil(k, turn),
                        std::max((mustCover ? 2 * share : share) / width, 1));
  Schedule schedule;
  schedule.tile = {threads[0] * runs[0], 1, int(turn * turns)};
  schedule.waves = {threads[0] * threads[1] / target.waveSize, 1};
  schedule.splitK = 1;
  return schedule;
}

/// Whether the kernel would go over its inputs more than once.
static bool readsAgain(ContractionOp op, const Contraction &contraction) {
  return getFoldStages(*op.getBody(), /*running=*/false).size() +
             llvm::any_of(contraction.outputs,
                          [&](const Access &output) {
                            return contraction.variesWithinSum(output);
                          }) >
         1;
}

/// Whether the largest workgroup has the registers for a row.
static bool canHold(const Contraction &contraction, const Target &target,
                    int64_t length) {
  constexpr int kWorkingRegisters = 56, kWordBytes = 4;
  auto [fastSide, width] = ReductionTiling::getFastSide(contraction);
  // Rows that lie side by side are held only if they are short.
  if (fastSide == 0)
    return true;
  int64_t registersPerRun = 0;
  for (unsigned number : ReductionTiling::getStreamed(contraction)) {
    const Access &input = contraction.inputs[number];
    int access = contraction.isPeeled && isInPhase(contraction, input)
                     ? width
                     : std::min(contraction.getAccessWidth(input, K), width);
    registersPerRun +=
        width / access *
        llvm::divideCeil(access * input.getElementBytes(), kWordBytes);
  }
  int64_t runs = llvm::divideCeil(length, kMostThreads * width);
  int waves = kMostThreads / target.waveSize;
  return runs * registersPerRun + kWorkingRegisters <=
         std::min(target.registers.ordinary,
                  target.registers.perSimd * Target::kSimdsPerUnit / waves);
}

/// The lengths up to which rows get a kernel that holds them in registers.
static SmallVector<int64_t, 4> getHeldLengths(ContractionOp op,
                                              const Contraction &contraction,
                                              const Target &target,
                                              std::optional<int64_t> length) {
  if (!contraction.getAxes(Step).empty() || isRare(contraction))
    return {};
  bool sparesReading = readsAgain(op, contraction);
  if (length)
    return SmallVector<int64_t, 4>(
        sparesReading && canHold(contraction, target, *length), *length);
  if (ReductionTiling::getFastSide(contraction).first == 0)
    return {};
  // Short rows must share a workgroup.
  if (sparesReading && !contraction.isStandby)
    return {256, 1024, 4096, 8192};
  return {256, 1024};
}

/// A schedule whose workgroup holds one row in several steps.
static std::optional<Schedule>
chooseHoldingSteps(ContractionOp op, const Contraction &contraction,
                   const Target &target, int64_t length) {
  // The steps are unrolled, and long code is slow to compile.
  constexpr int kMostSteps = 16, kMostInstructions = 9000;
  auto [fastSide, width] = ReductionTiling::getFastSide(contraction);
  int step = kMostThreads * std::max(kShare / 2, width);
  if (fastSide == 0 || length > kMostSteps * step ||
      countInstructions(*op.getBody()) * length / kMostThreads >
          kMostInstructions)
    return std::nullopt;
  Schedule schedule;
  schedule.tile = {1, 1, step};
  schedule.waves = {kMostThreads / target.waveSize, 1};
  schedule.splitK = 1;
  return schedule;
}

void tile::scheduleReduction(ContractionOp op, const Target &target) {
  // A split sum has this many workgroups for each unit.
  constexpr int kRounds = 4;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  const Contraction original(op);
  Int isLeft(b, original.condition);
  auto add = [&](Contraction variant, Int fits) {
    if (Int isTaken = isLeft && fits; !isTaken.is(0)) {
      variant.condition = isTaken.getBool(b);
      variant.create(b, op);
    }
    isLeft = isLeft && !fits;
  };

  Int covered = original.isPeeled ? PeeledRows::getLength(b, original)
                                  : original.evaluate(b, original.getExtent(K));
  std::optional<int64_t> length = covered.getConstant();
  SmallVector<int64_t, 4> heldLengths =
      getHeldLengths(op, original, target, length);

  auto holdInSteps = [&] {
    // Fewer rows are done sooner if all units share each.
    constexpr int64_t kLengthForAllUnits = 1 << 18;
    if (!length || heldLengths.empty())
      return;
    std::optional<Schedule> schedule =
        chooseHoldingSteps(op, original, target, *length);
    if (!schedule)
      return;
    Contraction resident = original;
    resident.schedule = *schedule;
    resident.isResident = true;
    add(resident, isAtMost(target.units * *length / kLengthForAllUnits,
                           resident.evaluate(b, resident.countTiles())));
  };
  // One tile would load all of the common inputs at once, and spill.
  bool prefersSteps =
      length > kShare * kMostThreads && countCommonInputs(original) > 0;
  if (prefersSteps)
    holdInSteps();
  for (int64_t most : heldLengths) {
    Contraction resident = original;
    Int held = covered, isNear = 1;
    if (original.isPeeled && !length) {
      setPeeled(resident, false);
      held = resident.evaluate(b, resident.getExtent(K));
      isNear = fitNearOffsets(resident, b);
    }
    resident.schedule =
        chooseReductionTile(resident, target, most, /*mustCover=*/true);
    resident.isResident = true;
    add(resident, isNear && isAtMost(held, resident.schedule.tile[2]));
  }
  if (!prefersSteps)
    holdInSteps();

  Contraction looped = original;
  looped.schedule =
      chooseReductionTile(original, target, length, /*mustCover=*/false);
  Int tiles = max(looped.evaluate(b, looped.countTiles()), 1);
  Int splits = min(kRounds * target.units / tiles,
                   looped.evaluate(b, looped.countSteps()) / 2);
  if (Int isSplit = isAtMost(3, splits);
      original.hasFolds && !isRare(original) && !(isLeft && isSplit).is(0)) {
    Contraction split = looped;
    // With no parts, a variant that is not taken needs no workspace.
    split.addAxis(Split, split.getExpression(b, select(isSplit, splits, 0)));
    split.schedule.splitK = splits.getConstant();
    add(split, isSplit);
  }
  add(looped, 1);
  op.erase();
}
