//===- Candidates.cpp - The schedules of a product ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Tiles and waves are ranked roughly first. The best are then tried with each
// pipeline and each way of sharing the sum.
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

#include "Arrangement.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

constexpr int kMinStepsPerSplit = 2;
/// How many pairs of a tile's m and n and its waves get a closer look.
constexpr size_t kShapes = 20;

/// What `fixed` says, or else `choices`.
template <typename T>
static SmallVector<T, 8> getChoices(std::optional<T> fixed,
                                    ArrayRef<std::type_identity_t<T>> choices) {
  return SmallVector<T, 8>(fixed ? ArrayRef(*fixed) : choices);
}

namespace {
class Search {
public:
  Search(const Contraction &contraction, const Target &target,
         const Schedule &fixed, const ProblemSize &size, bool maySplit,
         size_t limit, std::string &complaint)
      : contraction(contraction), target(target), fixed(fixed), size(size),
        maySplit(maySplit), limit(limit), complaint(complaint),
        accesses(contraction, target), model(target, size, accesses) {}

  SmallVector<Candidate, 0> run();

private:
  /// Each fills in more of `schedule`, and calls the next.
  void tryWays(Schedule schedule);
  void tryShapes(Schedule schedule, const Multiplier &multiplier);
  void tryDepths(Schedule schedule, const Multiplier &multiplier);
  void tryPipelines(Schedule schedule, const Multiplier &multiplier);
  bool tryGrids(Schedule schedule, const Multiplier &multiplier);

  SmallVector<Point> getWaves(const Multiplier &multiplier) const;
  SmallVector<int> getSizes(int side, int waves,
                            const Multiplier &multiplier) const;

  const Contraction &contraction;
  const Target &target;
  const Schedule &fixed;
  const ProblemSize &size;
  bool maySplit;
  size_t limit;
  std::string &complaint;
  ProductAccesses accesses;
  CostModel model;
  size_t count = 0;
  /// A heap, with the worst on top.
  SmallVector<Candidate, 0> best;
};
} // namespace

SmallVector<Point> Search::getWaves(const Multiplier &multiplier) const {
  if (!fixed.waves.empty())
    return {{fixed.waves[0], fixed.waves[1]}};
  SmallVector<Point> choices;
  int group = multiplier.instruction.getWaves();
  int most = fixed.tile.empty() ? 8 : Target::kMaxThreads / target.waveSize;
  for (int fast = 1; fast <= (group > 1 ? 2 : most); fast *= 2)
    for (int slow = group; fast * slow <= most; slow *= 2)
      choices.push_back(multiplier.fastSide == 0 ? Point{fast, slow}
                                                 : Point{slow, fast});
  return choices;
}

/// The extents along m or n of which no smaller one needs as few tiles.
SmallVector<int> Search::getSizes(int side, int waves,
                                  const Multiplier &multiplier) const {
  if (!fixed.tile.empty())
    return {fixed.tile[side]};
  int unit = waves * multiplier.getExtent(side);
  if (multiplier.instruction.getKind() == InstructionKind::Matrix)
    unit = std::max(unit, 16 * waves);
  // Odd sizes pay where they fit a problem, and lose where it is not known.
  bool takesAny = size.isStatic &&
                  multiplier.instruction.getKind() == InstructionKind::Matrix;
  double extent = side == 0 ? size.m : size.n, fewest = INFINITY;
  SmallVector<int> sizes;
  for (int tile = unit; tile <= kMaxChosenTile;
       tile += takesAny ? unit : tile) {
    double count = std::ceil(extent / tile);
    if (count < fewest ||
        (llvm::isPowerOf2_32(tile / unit) && tile < 2 * extent))
      sizes.push_back(tile);
    fewest = count;
  }
  return sizes;
}

void Search::tryWays(Schedule schedule) {
  using enum CopyKind;
  SmallVector<std::pair<CopyKind, int>> ways = {{Registers, 0}};
  if (target.has(Feature::ScatteredCopy | Feature::PackedCopy))
    ways.emplace_back(Direct, 0);
  // A SIMD that takes four cycles to issue needs a second wave to keep up.
  if (target.waveSize == 64 && target.registers.accumulation != 0)
    ways.emplace_back(Registers, 4);
  // One wave can run the engine, but four are needed to hand over registers.
  if (target.has(Feature::CopyEngine))
    ways.append({{Engine, 4}, {Engine, 1}});
  SmallVector<std::pair<CopyKind, int>> tried;
  for (auto [copy, loaders] : ways) {
    schedule.copy = fixed.copy.value_or(copy);
    schedule.loaders = fixed.loaders.value_or(
        schedule.copy == Engine && loaders == 0 ? 4 : loaders);
    std::pair way(*schedule.copy, *schedule.loaders);
    std::optional<Multiplier> multiplier =
        Multiplier::select(contraction, target, schedule);
    if (!multiplier || llvm::is_contained(tried, way))
      continue;
    tried.push_back(way);
    tryShapes(schedule, *multiplier);
  }
}

void Search::tryShapes(Schedule schedule, const Multiplier &multiplier) {
  schedule.instruction = multiplier.instruction.getKind();
  // More sums than this spill, or take long to compile.
  int mostSums = multiplier.instruction.readsShared() ? 192 : 128;
  struct Shape {
    Point tile, waves;
    /// Whole, and with the sum split.
    std::array<double, 2> cycles;
    bool isTried = false;
  };
  SmallVector<Shape, 0> shapes;
  for (Point waves : getWaves(multiplier)) {
    // Loaders serve a wave on each SIMD, or the one wave of a tiny tile.
    if (schedule.loaders > 0 && !fixed.loaders &&
        !multiplier.instruction.readsShared() &&
        !llvm::is_contained({1, Target::kSimdsPerUnit}, waves[0] * waves[1]))
      continue;
    SmallVector<int> columns = getSizes(1, waves[1], multiplier);
    for (int m : getSizes(0, waves[0], multiplier)) {
      for (int n : columns) {
        double sums = double(m) * n / waves[0] / waves[1] / target.waveSize;
        if (sums <= mostSums || !fixed.tile.empty())
          shapes.push_back(
              {{m, n},
               waves,
               {model.estimateRoughly(multiplier, {m, n}, waves, false),
                model.estimateRoughly(multiplier, {m, n}, waves, maySplit)}});
      }
    }
  }
  if (shapes.empty() && complaint.empty())
    complaint = llvm::formatv("its waves need a tile that is more than {} long",
                              kMaxChosenTile);

  for (int ranking : {0, 1}) {
    std::ranges::sort(shapes, {}, [&](const Shape &shape) {
      return std::tuple(shape.cycles[ranking], shape.tile, shape.waves);
    });
    size_t seen = 0, plain = 0;
    for (Shape &shape : shapes) {
      // Powers of two go on until one fits, since the rough rank knows no
      // limits.
      bool isPlain = llvm::all_of(shape.tile, llvm::isPowerOf2_32);
      bool hasFit =
          llvm::any_of(best, [](Candidate &c) { return c.excess == 1; });
      bool isWanted =
          ++seen <= kShapes || (isPlain && (++plain <= kShapes / 2 || !hasFit));
      if (!isWanted || std::exchange(shape.isTried, true))
        continue;
      schedule.waves.assign(shape.waves.begin(), shape.waves.end());
      schedule.tile = {shape.tile[0], shape.tile[1], 0};
      tryDepths(schedule, multiplier);
    }
  }
}

void Search::tryDepths(Schedule schedule, const Multiplier &multiplier) {
  int depth = multiplier.instruction.getDepth();
  int bytes = plan::getStorageBytes(multiplier.instruction.aType);
  int most =
      std::max(depth, std::min(2 * kMaxChosenTile / bytes, kMaxChosenTile));
  if (!fixed.tile.empty())
    depth = most = fixed.tile[2];
  bool hasTransposed = llvm::any_of(
      accesses.factors, [](auto &factor) { return factor.fastSide == 0; });
  bool canTranspose =
      target.has(Feature::BlockReads | Feature::QuadReads) &&
      multiplier.instruction.getKind() == InstructionKind::Matrix && bytes == 2;
  schedule.transposingReads =
      fixed.transposingReads.value_or(hasTransposed && canTranspose);
  for (; depth <= most; depth *= 2) {
    schedule.tile[2] = depth;
    tryPipelines(schedule, multiplier);
    if (depth >= size.k)
      break;
  }
}

void Search::tryPipelines(Schedule schedule, const Multiplier &multiplier) {
  using enum OverlapKind;
  const Instruction &instruction = multiplier.instruction;
  double steps = size.countSteps(schedule.tile[2]);
  SmallVector<OverlapKind, 3> overlaps = {None};
  if (instruction.getKind() == InstructionKind::Matrix &&
      !instruction.readsShared() && steps > 2)
    overlaps.push_back(Interleave);
  if (overlaps.size() > 1 && target.waveSize == 64 &&
      schedule.waves[0] * schedule.waves[1] == 2 * Target::kSimdsPerUnit)
    overlaps.push_back(PingPong);
  if (fixed.readAhead == true)
    overlaps = {Interleave};

  bool copies = schedule.copy != CopyKind::Registers;
  for (OverlapKind overlap : getChoices(fixed.overlap, overlaps)) {
    schedule.overlap = overlap;
    schedule.readAhead = fixed.readAhead.value_or(overlap == Interleave);
    SmallVector<int, 8> depths = {1, 2, 3, 4};
    if (copies)
      depths = instruction.readsShared() ? SmallVector<int, 8>{1, 2, 3, 4, 5, 7}
                                         : SmallVector<int, 8>{1, 2, 3};
    if (copies && fixed.buffers)
      depths = {std::max(*fixed.buffers - 1, 1)};
    // What does not fit gets no better with more.
    for (int prefetch : getChoices(fixed.prefetch, depths)) {
      schedule.prefetch = prefetch;
      bool fits = false;
      SmallVector<int, 2> counts = {1, 2};
      if (copies || steps <= 1)
        counts = {copies ? prefetch + 1 : 1};
      for (int buffers : getChoices(fixed.buffers, counts)) {
        schedule.buffers = buffers;
        if (!tryGrids(schedule, multiplier))
          break;
        fits = true;
      }
      if (!fits || (prefetch >= steps && !instruction.readsShared()))
        break;
    }
  }
}

/// Returns whether the schedule can be met.
bool Search::tryGrids(Schedule schedule, const Multiplier &multiplier) {
  auto keepFirst = [&](const Twine &reason) { complaint = reason.str(); };
  std::optional<ProductTiling> tiling = ProductTiling::get(
      contraction, target, multiplier, accesses, schedule,
      complaint.empty() ? Complaint(keepFirst) : Complaint());
  if (!tiling)
    return false;
  Occupancy occupancy(*tiling, target);
  Point tile = {schedule.tile[0], schedule.tile[1]};
  if (!fixed.band)
    schedule.band = model.chooseBand(tile, occupancy.workgroups);

  std::optional<double> excess;
  auto consider = [&](GridKind grid, int splits) {
    schedule.grid = grid;
    schedule.splitK = splits;
    // The excess takes longer to find, and is at least 1.
    Candidate candidate = {
        {}, 1, model.estimate(*tiling, occupancy, schedule), ++count};
    auto isGood = [&] {
      return best.size() < limit || candidate < best.front();
    };
    if (!isGood())
      return;
    if (!excess)
      excess = getExcess(contraction, *tiling, target);
    candidate.excess = *excess;
    if (!isGood())
      return;
    candidate.schedule = schedule;
    if (grid == GridKind::StreamK)
      candidate.schedule.splitK.reset();
    best.push_back(std::move(candidate));
    std::push_heap(best.begin(), best.end());
    if (best.size() > limit) {
      std::pop_heap(best.begin(), best.end());
      best.pop_back();
    }
  };

  double tiles = size.countTiles(tile[0], tile[1]);
  double steps = size.countSteps(schedule.tile[2]);
  bool stays = multiplier.instruction.readsShared() &&
               tiles > target.units * occupancy.workgroups;
  GridKind grid =
      fixed.grid.value_or(stays ? GridKind::Persistent : GridKind::Tiles);
  consider(grid, fixed.splitK.value_or(1));
  if (!maySplit || grid == GridKind::StreamK)
    return true;
  // Only splits that just fill a round are worth their second launch.
  int last = 1;
  for (double share : {0.5, 1.0, 2.0}) {
    int splits = std::min<double>(
        {kMaxSplits, share * target.units / tiles, steps / kMinStepsPerSplit});
    if (splits > last)
      consider(grid, last = splits);
  }
  // Its loop over tiles keeps more values alive.
  constexpr int kStreamRegisters = 32;
  if (!fixed.grid && tiles < 2 * target.units &&
      occupancy.needed + kStreamRegisters <= occupancy.available &&
      steps >= 8 * kMinStepsPerSplit)
    consider(GridKind::StreamK, 1);
  return true;
}

SmallVector<Candidate, 0> Search::run() {
  // A fixed tile that the fastest instruction cannot fill may suit dot and FMA.
  Schedule schedule = fixed;
  tryWays(schedule);
  if (best.empty() && !fixed.instruction) {
    schedule.instruction = InstructionKind::Vector;
    tryWays(schedule);
  }
  if (best.empty() && complaint.empty()) {
    llvm::raw_string_ostream os(complaint);
    os << target.name << " has no matrix instruction for '"
       << contraction.computeTypes[0] << "' by '" << contraction.computeTypes[1]
       << "'";
    if (!fixed.tile.empty())
      os << " whose depth divides the tile's k of " << fixed.tile[2];
  }
  std::sort_heap(best.begin(), best.end());
  return std::move(best);
}

SmallVector<Candidate, 0>
tile::findSchedules(const Contraction &contraction, const Target &target,
                    const Schedule &fixed, const ProblemSize &size,
                    bool maySplit, size_t limit, std::string &complaint) {
  return Search(contraction, target, fixed, size, maySplit, limit, complaint)
      .run();
}
