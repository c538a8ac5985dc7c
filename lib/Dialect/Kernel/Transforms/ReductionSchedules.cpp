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
#include "CK/Dialect/Kernel/Scheduling/Candidates.h"
#include "Variants.h"

#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Kernel/IR/Peeling.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;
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
static bool isRare(const KernelSpec &spec) {
  return spec.has64BitOffsets || (spec.isFallback && spec.alignment == 1);
}

/// The inputs that vary along a row, but repeat within it or for all rows.
static int countCommonInputs(const KernelSpec &spec) {
  return llvm::count_if(
             spec.inputs,
             [&](const Access &input) { return spec.variesWithinSum(input); }) -
         ReductionTiling::getStreamed(spec).size();
}

Schedule kernel::chooseReductionTile(const KernelSpec &spec,
                                     const Target &target,
                                     std::optional<int64_t> length,
                                     bool mustCover) {
  auto [fastSide, width] = ReductionTiling::getFastSide(spec);
  int64_t rows = getConstant(spec.getExtent(M)).value_or(kLarge);
  int64_t k = std::max<int64_t>(length.value_or(kLarge), 1);
  int lineLanes = std::clamp(kLineBytes / width /
                                 spec.getDominantAccess().getElementBytes(),
                             1, target.waveSize);
  int inputs = ReductionTiling::getStreamed(spec).size();
  // Each narrow access has an address and a mask of its own.
  int share = std::min(kShare / cover(inputs, 2, 4), std::max(8 * width, 16));
  if (isRare(spec))
    share = 4;
  share = std::max(share, width);

  // Along each side: a thread's run, and the threads.
  Point runs = {1, 1}, threads = {1, 1};
  runs[fastSide] = width;
  if (fastSide == 0)
    threads[0] = cover(rows, width, lineLanes);
  // Inputs that all rows share take registers too. A row that needs several
  // waves anyway is spread further, unless the back end loads them as it goes.
  bool spreads =
      mustCover &&
      (!target.tuning.ordersSharedLoads || !getConstant(spec.getExtent(K))) &&
      countCommonInputs(spec) > 1 && k > int64_t(share) * target.waveSize;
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
      std::min(getConstant(spec.getExtent(Batch)).value_or(1), kLarge);
  while (2 * threads[1] * runs[1] <= k && threads[0] * threads[1] < kThreads &&
         ((fastSide == 1 && threads[1] < lineLanes) ||
          groups < int64_t(target.numCUs) * kThreads / threads[1]))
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

static bool storesWholeRows(const KernelSpec &spec) {
  return llvm::any_of(spec.outputs, [&](const Access &output) {
    return spec.variesWithinSum(output);
  });
}

/// Whether the kernel would go over its inputs more than once.
static bool readsAgain(KernelOpInterface op, const KernelSpec &spec) {
  return getFoldStages(*op.getBody(), /*running=*/false).size() +
             storesWholeRows(spec) >
         1;
}

/// Whether the largest workgroup has the registers for a row.
static bool canHold(const KernelSpec &spec, const Target &target,
                    int64_t length) {
  constexpr int kWorkingRegisters = 56, kOffsetsPerRun = 2, kWordBytes = 4;
  auto [fastSide, width] = ReductionTiling::getFastSide(spec);
  // Rows that lie side by side are held only if they are short.
  if (fastSide == 0)
    return true;
  int64_t registersPerRun = 0;
  for (unsigned number : ReductionTiling::getStreamed(spec)) {
    const Access &input = spec.inputs[number];
    int access = spec.isPeeled && isInPhase(spec, input)
                     ? width
                     : std::min(spec.getAccessWidth(input, K), width);
    registersPerRun +=
        width / access *
        llvm::divideCeil(access * input.getElementBytes(), kWordBytes);
  }
  // Along several axes, no step's offsets follow from another's.
  if (spec.getAxes(K).size() > 1)
    registersPerRun += kOffsetsPerRun;
  int64_t runs = llvm::divideCeil(length, kMostThreads * width);
  int waves = kMostThreads / target.waveSize;
  return runs * registersPerRun + kWorkingRegisters <=
         std::min(target.registers.ordinary,
                  target.registers.perSimd * Target::kSimdsPerCU / waves);
}

/// The lengths up to which rows get a kernel that holds them in registers.
static SmallVector<int64_t, 4> getHeldLengths(KernelOpInterface op,
                                              const KernelSpec &spec,
                                              const Target &target,
                                              std::optional<int64_t> length) {
  if (!spec.getAxes(Step).empty() || isRare(spec))
    return {};
  bool sparesReading = readsAgain(op, spec);
  if (length)
    return SmallVector<int64_t, 4>(
        sparesReading && canHold(spec, target, *length), *length);
  if (ReductionTiling::getFastSide(spec).first == 0)
    return {};
  // Short rows must share a workgroup.
  if (sparesReading && !spec.isFallback)
    return {256, 1024, 4096, 8192};
  return {256, 1024};
}

/// Whether one workgroup could overwrite what another has yet to read.
static bool mayRunInPlace(KernelOpInterface op) {
  return llvm::any_of(op.getInputs(), plan::isAliased);
}

namespace {
/// Chooses the variants of one reduction, the best first.
class Scheduler {
public:
  Scheduler(KernelOpInterface op, const Target &target);

  void run();

private:
  /// The reduction with one row to a workgroup, in several steps.
  KernelSpec getStepped() const;
  /// The longest row for that. Beyond it, unrolled steps are slow to compile,
  /// and a lone workgroup is slower than the launches of a split.
  int64_t getLongestStepped();
  Int countRedundantParts(const KernelSpec &stepped);
  /// How many parts of each row, of two steps or more, would fill the GPU.
  Int countSplits(const KernelSpec &reduction);

  /// Few long rows, each of which several workgroups fold whole. It then comes
  /// from memory once, and in one launch.
  void addRedundant();
  void addHeldInSteps();
  void addHeldInOneTile(int64_t longest);
  /// Whether a split pays for its launches by reading whole sectors.
  bool splitsForShortRuns() const;
  void addSplit(const KernelSpec &looped, Int isSplit);

  KernelOpInterface op;
  const Target &target;
  ImplicitLocOpBuilder b;
  const KernelSpec original;
  Variants variants;
  /// What tiles cover of each row, and the same if it is known.
  Int covered;
  std::optional<int64_t> length;
};
} // namespace

Scheduler::Scheduler(KernelOpInterface op, const Target &target)
    : op(op), target(target), b(op.getLoc(), op), original(op), variants(op, b),
      covered(original.isPeeled ? PeeledRows::getLength(b, original)
                                : original.evaluate(b, original.getExtent(K))),
      length(covered.getConstant()) {}

KernelSpec Scheduler::getStepped() const {
  int width = ReductionTiling::getFastSide(original).second;
  KernelSpec stepped = original;
  stepped.schedule = {};
  stepped.schedule.tile = {1, 1, kMostThreads * std::max(kShare / 2, width)};
  stepped.schedule.waves = {kMostThreads / target.waveSize, 1};
  stepped.schedule.splitK = 1;
  return stepped;
}

int64_t Scheduler::getLongestStepped() {
  constexpr int kMostSteps = 16, kMostInstructions = 9000;
  if (ReductionTiling::getFastSide(original).first == 0)
    return 0;
  double instructions = countInstructions(*op.getBody());
  return std::min<int64_t>(kMostSteps * getStepped().schedule.tile[2],
                           kMostInstructions * kMostThreads /
                               std::max(instructions, 1.0));
}

Int Scheduler::countRedundantParts(const KernelSpec &stepped) {
  constexpr int kLeastSteps = 4, kMostRuns = 4096;
  // What one CU reduces in the time of a split's further launches.
  constexpr int kBytesPerCycle = 32;
  int mostBytes = llvm::PowerOf2Ceil(kBytesPerCycle * target.speeds.launch);
  int bytes = 0;
  for (unsigned number : ReductionTiling::getStreamed(original))
    bytes += original.inputs[number].getElementBytes();
  int64_t longest =
      std::min<int64_t>(getLongestStepped(), mostBytes / std::max(bytes, 1));
  int step = stepped.schedule.tile[2], tooShort = (kLeastSteps - 1) * step;
  Int room = target.numCUs / max(stepped.evaluate(b, stepped.countTiles()), 1);
  Side side = original.getSide(original.getDominantAccess(), K);
  if (longest <= tooShort || !side.isContiguous || isLess(room, 2).is(1))
    return 0;
  // Each run takes a cache line, however short it is.
  Int run = original.evaluate(b, side.parts.back().extent);
  return select(isLess(tooShort, covered) &&
                    isAtMost(covered, min(run * kMostRuns, longest)),
                min(room, ceilDiv(covered, step)), 0, b.getIndexType());
}

void Scheduler::addRedundant() {
  if (!original.hasFolds || !storesWholeRows(original) ||
      !original.getAxes(Step).empty() || original.isFallback ||
      original.has64BitOffsets || mayRunInPlace(op))
    return;
  KernelSpec redundant = getStepped();
  Int parts = countRedundantParts(redundant), isShared = isAtMost(2, parts);
  if (isShared.is(0))
    return;
  // Longer steps give each part as many as the others.
  if (std::optional<int64_t> count = parts.getConstant(); count && length) {
    int &step = redundant.schedule.tile[2];
    int64_t steps = llvm::alignDown(llvm::divideCeil(*length, step), *count);
    step = llvm::alignTo(llvm::divideCeil(*length, steps),
                         kMostThreads *
                             ReductionTiling::getFastSide(original).second);
  }
  redundant.addAxis(Split, redundant.getExpression(b, parts));
  redundant.schedule.splitK = parts.getConstant();
  redundant.isRedundant = true;
  variants.add(redundant, isShared);
}

void Scheduler::addHeldInSteps() {
  // Fewer rows are done sooner if all CUs share each.
  constexpr int64_t kLengthForAllCUs = 1 << 18;
  if (!length || *length > getLongestStepped())
    return;
  KernelSpec resident = getStepped();
  resident.isResident = true;
  variants.add(resident, isAtMost(target.numCUs * *length / kLengthForAllCUs,
                                  resident.evaluate(b, resident.countTiles())));
}

void Scheduler::addHeldInOneTile(int64_t longest) {
  KernelSpec resident = original;
  Int held = covered, fitsIn32Bits = 1;
  if (original.isPeeled && !length) {
    setPeeled(resident, false);
    held = resident.evaluate(b, resident.getExtent(K));
    fitsIn32Bits = fit32BitOffsets(resident, b);
  }
  resident.schedule =
      chooseReductionTile(resident, target, longest, /*mustCover=*/true);
  resident.isResident = true;
  variants.add(resident,
               fitsIn32Bits && isAtMost(held, resident.schedule.tile[2]));
}

Int Scheduler::countSplits(const KernelSpec &reduction) {
  constexpr int kWorkgroupsPerCU = 4;
  Int tiles = max(reduction.evaluate(b, reduction.countTiles()), 1);
  return min(kWorkgroupsPerCU * target.numCUs / tiles,
             reduction.evaluate(b, reduction.countSteps()) / 2);
}

bool Scheduler::splitsForShortRuns() const {
  constexpr int kFurtherLaunches = 2;
  double bytes = original.getDominantAccess().getElementBytes();
  for (const Axis &axis : original.axes)
    bytes *= getConstant(axis.extent).value_or(1);
  // A split reads a second time what it stores.
  double stores = storesWholeRows(original);
  double spared = (1 + stores) * getShortRunWaste(original) - (1 + 2 * stores);
  return spared * bytes / target.memoryBytesPerCycle >
         kFurtherLaunches * target.speeds.launch;
}

void Scheduler::addSplit(const KernelSpec &looped, Int isSplit) {
  if (!original.hasFolds || isRare(original) || !variants.mayTake(isSplit))
    return;
  KernelSpec split = looped, parts = arrangeParts(looped, target);
  if (KernelSpec narrow = parts; parts.getAxes(M) != looped.getAxes(M)) {
    isSplit = isSplit && fit32BitOffsets(narrow, b);
    if (narrow.getAxes(M) != parts.getAxes(M) ||
        narrow.getAxes(K) != parts.getAxes(K))
      return;
  }
  // With no parts, a variant that is not taken needs no workspace.
  Int count = select(isSplit, max(countSplits(parts), 1), 0, b.getIndexType());
  split.addAxis(Split, split.getExpression(b, count));
  split.schedule.splitK = count.getConstant();
  variants.add(split, isSplit);
}

void Scheduler::run() {
  KernelSpec looped = original;
  looped.schedule =
      chooseReductionTile(original, target, length, /*mustCover=*/false);
  addSplit(looped, splitsForShortRuns());
  addRedundant();
  if (auto lengths = getHeldLengths(op, original, target, length);
      !lengths.empty()) {
    // One tile would load all of the common inputs at once, and spill.
    bool prefersSteps =
        length >= kShare * kMostThreads && countCommonInputs(original) > 0;
    if (prefersSteps)
      addHeldInSteps();
    for (int64_t longest : lengths)
      addHeldInOneTile(longest);
    if (!prefersSteps)
      addHeldInSteps();
  }
  addSplit(looped, isAtMost(3, countSplits(looped)));
  variants.add(looped, 1);
}

void kernel::scheduleReduction(KernelOpInterface op, const Target &target) {
  Scheduler(op, target).run();
  op.erase();
}
