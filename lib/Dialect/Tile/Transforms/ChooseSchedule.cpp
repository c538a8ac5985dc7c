//===- ChooseSchedule.cpp - Complete the schedules ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"
#include "CostModel.h"

#include <cmath>

namespace mlir::ck::tile {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::ck::tile

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// Guesses for extents that come at run time: a side that fills a GPU so many
/// times that the last round does not count, and a long sum.
constexpr double kLargeSide = 1 << 20, kLongSum = 8192;
/// A part of a split sum should be at least this many steps long.
constexpr int kMinStepsPerSplit = 4;
constexpr int kMaxSplits = 256;

static ProblemSize guessSize(const Contraction &contraction,
                             double dynamicSide) {
  auto guess = [&](AxisKind kind, double dynamic) {
    return std::max<double>(
        getConstant(contraction.getExtent(kind)).value_or(dynamic), 1);
  };
  ProblemSize size = {guess(Batch, 1),
                      guess(M, dynamicSide),
                      guess(N, dynamicSide),
                      guess(Step, 1),
                      guess(K, kLongSum),
                      0,
                      {}};
  size.bytes =
      size.batch * size.m * size.n * contraction.output.getElementBytes();
  for (auto [i, factor] : llvm::enumerate(contraction.factors)) {
    size.bytes += size.batch * (i == 0 ? size.m : size.n) * size.k *
                  factor.getElementBytes();
    size.fastSides[i] = contraction.getFastSide(factor);
  }
  return size;
}

namespace {
struct Choice {
  std::array<int, 3> tile;
  Point waves;
  std::optional<InstructionKind> kind;
  int splits = 1;
};

/// Searches the schedules of one product that agree with the user's.
class ProductChooser {
public:
  ProductChooser(const Contraction &contraction, const Target &target,
                 ScheduleAttr fixed)
      : contraction(contraction), target(target), fixed(fixed),
        widths(contraction) {}

  /// Reports an error at `loc` if there is no schedule.
  FailureOr<Choice> choose(Location loc, const ProblemSize &size,
                           bool maySplit);

private:
  SmallVector<std::array<int, 3>> getTiles(const Multiplier &multiplier) const;
  SmallVector<Point> getWaves() const;
  void consider(const Multiplier &multiplier, std::array<int, 3> tile,
                Point waves, const ProblemSize &size, bool maySplit);

  const Contraction &contraction;
  const Target &target;
  ScheduleAttr fixed;
  AccessWidths widths;

  std::optional<Choice> best;
  /// What a schedule is ranked by: first its excess, then its time.
  std::pair<double, double> bestRank;
  std::string complaint;
};
} // namespace

SmallVector<std::array<int, 3>>
ProductChooser::getTiles(const Multiplier &multiplier) const {
  if (ArrayRef<int64_t> tile = fixed.getTile(); !tile.empty())
    return {{int(tile[0]), int(tile[1]), int(tile[2])}};
  auto getSmallest = [&](int side) {
    return multiplier.getExtent(side) *
           int(fixed.getWaves().empty() ? 1 : fixed.getWaves()[side]);
  };

  auto getSizes = [&](int smallest, int largest) {
    SmallVector<int> sizes;
    for (int size = smallest; size <= kMaxChosenTile; size *= 2)
      if (sizes.empty() || size <= largest)
        sizes.push_back(size);
    return sizes;
  };
  int operandBytes = plan::getStorageBits(multiplier.instruction.aType) / 8;
  SmallVector<std::array<int, 3>> tiles;
  for (int m : getSizes(getSmallest(0), kMaxChosenTile))
    for (int n : getSizes(getSmallest(1), kMaxChosenTile))
      for (int k : getSizes(multiplier.instruction.getDepth(),
                            kMaxChosenTile / operandBytes))
        tiles.push_back({m, n, k});
  return tiles;
}

SmallVector<Point> ProductChooser::getWaves() const {
  if (ArrayRef<int64_t> waves = fixed.getWaves(); !waves.empty())
    return {{int(waves[0]), int(waves[1])}};
  SmallVector<Point> choices;
  int most =
      fixed.getTile().empty() ? 8 : Target::kMaxThreads / target.waveSize;
  for (int m = 1; m <= most; m *= 2)
    for (int n = 1; m * n <= most; n *= 2)
      choices.push_back({m, n});
  return choices;
}

void ProductChooser::consider(const Multiplier &multiplier,
                              std::array<int, 3> tile, Point waves,
                              const ProblemSize &size, bool maySplit) {
  auto keepFirst = [&](const Twine &reason) { complaint = reason.str(); };
  std::optional<ProductTiling> tiling = ProductTiling::get(
      contraction, target, multiplier, widths, tile, waves,
      complaint.empty() ? Complaint(keepFirst) : Complaint());
  if (!tiling)
    return;
  std::optional<double> excess;

  int splits = fixed.getSplitK().value_or(1), most = splits;
  double tiles = size.countTiles(tile[0], tile[1]);
  if (maySplit && 2 * tiles <= target.units)
    most = std::min<double>(
        {kMaxSplits, 2 * target.units / tiles,
         size.steps * std::ceil(size.k / tile[2]) / kMinStepsPerSplit});
  do {
    // The excess takes longer to find, and is at least 1.
    std::pair rank(1.0, estimateCycles(*tiling, target, size, splits));
    if (!best || rank < bestRank) {
      if (!excess)
        excess = getExcess(contraction, *tiling, target);
      rank.first = *excess;
    }
    if (!best || rank < bestRank) {
      best = {tile, waves, multiplier.instruction.getKind(), splits};
      bestRank = rank;
    }
    splits += (splits + 1) / 2;
  } while (splits <= most);
}

FailureOr<Choice> ProductChooser::choose(Location loc, const ProblemSize &size,
                                         bool maySplit) {
  best.reset();
  int tileK = fixed.getTile().empty() ? 0 : fixed.getTile()[2];
  // A fixed tile that the fastest instruction cannot fill may suit dot and FMA.
  for (std::optional<InstructionKind> kind :
       {fixed.getInstruction(), std::optional(fixed.getInstruction().value_or(
                                    InstructionKind::Vector))}) {
    std::optional<Multiplier> multiplier =
        Multiplier::select(contraction, target, kind, tileK);
    if (!multiplier)
      continue;
    for (std::array<int, 3> tile : getTiles(*multiplier))
      for (Point waves : getWaves())
        consider(*multiplier, tile, waves, size, maySplit);
    if (best)
      return *best;
    if (complaint.empty())
      complaint = "its waves need a tile that is more than " +
                  std::to_string(kMaxChosenTile) + " long";
  }

  InFlightDiagnostic error = emitError(loc, "cannot meet the schedule: ");
  if (!complaint.empty())
    return error << complaint;
  error << target.name << " has no matrix instruction for "
        << contraction.computeTypes[0] << " by " << contraction.computeTypes[1];
  if (tileK)
    error << " whose depth divides the tile's k of " << tileK;
  return error;
}

static Choice chooseDirect(const Contraction &contraction, const Target &target,
                           ScheduleAttr fixed, const ProblemSize &size,
                           bool maySplit) {
  auto [fastSide, width] = DirectTiling::getFastSide(contraction);
  auto cover = [](double extent, int most) {
    return int(llvm::PowerOf2Ceil(std::min<double>(extent, most)));
  };
  int elements = DirectTiling::kMaxThreads *
                 std::min(4 * width, DirectTiling::kElementsPerThread);
  std::array<double, 2> extents = {size.m, size.n};
  // A fast side of unknown length may be short, so rows share the workgroup.
  bool isKnown = getConstant(contraction.getExtent(fastSide ? N : M)) ||
                 contraction.getAxes(fastSide ? M : N).empty();
  Point tile;
  tile[fastSide] = cover(extents[fastSide], isKnown ? elements : 16 * width);
  tile[1 - fastSide] = cover(extents[1 - fastSide], elements / tile[fastSide]);

  Choice choice = {
      {tile[0], tile[1], 1},
      {DirectTiling(contraction, target, tile).threads / target.waveSize, 1},
      std::nullopt,
      int(fixed.getSplitK().value_or(1))};
  // A step here is a single load, so parts must be far longer to pay.
  constexpr int kMinDirectSteps = 64;
  double tiles = size.countTiles(tile[0], tile[1]);
  if (maySplit && 2 * tiles <= target.units)
    choice.splits = std::clamp<double>(
        std::min(2 * target.units / tiles, size.steps / kMinDirectSteps), 1,
        kMaxSplits);
  return choice;
}

/// Emits `contraction` with a schedule, and with a split axis unless `splits`
/// is 1.
static void emitScheduled(ImplicitLocOpBuilder &b, ContractionOp op,
                          Contraction contraction, const Choice &choice,
                          Int splits, Int condition) {
  if (!splits.is(1))
    contraction.addAxis(Split, contraction.getExpression(b, splits));
  contraction.schedule = ScheduleAttr::get(
      b.getContext(), llvm::to_vector_of<int64_t>(choice.tile),
      llvm::to_vector_of<int64_t>(choice.waves), choice.kind,
      splits.getConstant(),
      contraction.schedule && contraction.schedule.getAtomics());
  contraction.condition = condition.getBool(b);
  contraction.create(b, op);
}

/// The number of parts that fill the GPU with the tiles of `small`, or 0 if the
/// tiles of `large` fill it well enough or the sum is short.
static Int countSplitsAtRunTime(ImplicitLocOpBuilder &b,
                                const Contraction &contraction,
                                const Choice &large, const Choice &small) {
  // Parts shorter than this do not repay the second launch.
  constexpr int kMinSumPerSplit = 512;
  auto count = [&](AxisKind kind) {
    return contraction.evaluate(b, contraction.getExtent(kind));
  };
  auto countTiles = [&](const Choice &choice) {
    return max(count(Batch) * ceilDiv(count(M), choice.tile[0]) *
                   ceilDiv(count(N), choice.tile[1]),
               1);
  };
  Int units(b, plan::ComputeUnitsOp::create(b));
  Int splits = min(min(ceilDiv(units, countTiles(small)), kMaxSplits),
                   count(Step) * count(K) / kMinSumPerSplit);
  return select(isAtMost(countTiles(large) * 2, units), splits, 0);
}

static LogicalResult chooseSchedule(ContractionOp op, const Target &target) {
  Contraction contraction(op);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ScheduleAttr fixed =
      contraction.schedule
          ? contraction.schedule
          : ScheduleAttr::get(b.getContext(), {}, {}, std::nullopt,
                              std::nullopt, false);
  auto choose = [&](const ProblemSize &size,
                    bool maySplit) -> FailureOr<Choice> {
    if (contraction.isDirect())
      return chooseDirect(contraction, target, fixed, size, maySplit);
    return ProductChooser(contraction, target, fixed)
        .choose(op.getLoc(), size, maySplit);
  };

  bool maySplit =
      !fixed.getSplitK() && !contraction.factors.empty() && !contraction.isFar;
  bool isStatic =
      llvm::all_of(std::array{Batch, Step, M, N, K}, [&](AxisKind k) {
        return getConstant(contraction.getExtent(k));
      });
  FailureOr<Choice> choice =
      choose(guessSize(contraction, kLargeSide), maySplit && isStatic);
  if (failed(choice))
    return failure();

  Int condition(b, contraction.condition);
  if (maySplit && !isStatic) {
    // Would a problem at the small end of the unknown sizes be split?
    ProblemSize small = guessSize(contraction, kMaxChosenTile);
    if (!getConstant(contraction.getExtent(Step)) && contraction.isDirect())
      small.steps = kLongSum;
    if (Choice split = *choose(small, true); split.splits > 1) {
      Int splits = countSplitsAtRunTime(b, contraction, *choice, split);
      Int isSplit = isLess(0, splits);
      emitScheduled(b, op, contraction, split, splits, condition && isSplit);
      condition = condition && !isSplit;
    }
  }
  emitScheduled(b, op, contraction, *choice, choice->splits, condition);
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
