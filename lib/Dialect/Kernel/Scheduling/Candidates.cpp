//===- Candidates.cpp - The schedules of a matmul -------------------------===//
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

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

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
  Search(const KernelSpec &spec, const Target &target, const Schedule &fixed,
         const ProblemSize &size, bool maySplit, size_t limit,
         std::string &complaint)
      : spec(spec), target(target), fixed(fixed), size(size),
        maySplit(maySplit), limit(limit), complaint(complaint),
        accesses(spec, target), model(target, size, accesses),
        limits(spec, target, accesses) {}

  SmallVector<Candidate, 0> run();

private:
  /// Each fills in more of `schedule`, and calls the next.
  void tryWays(Schedule schedule);
  void tryShapes(Schedule schedule, const MmaConfig &mma);
  void tryDepths(Schedule schedule, const MmaConfig &mma);
  void tryPipelines(Schedule schedule, const MmaConfig &mma);
  bool tryGrids(Schedule schedule, const MmaConfig &mma);

  SmallVector<Point> getWaves(const MmaConfig &mma) const;
  SmallVector<int> getSizes(int side, int waves, const MmaConfig &mma) const;

  const KernelSpec &spec;
  const Target &target;
  const Schedule &fixed;
  const ProblemSize &size;
  bool maySplit;
  size_t limit;
  std::string &complaint;
  MatmulAccesses accesses;
  CostModel model;
  Limits limits;
  size_t count = 0;
  /// A heap, with the worst on top.
  SmallVector<Candidate, 0> best;
};
} // namespace

SmallVector<Point> Search::getWaves(const MmaConfig &mma) const {
  if (!fixed.waves.empty())
    return {{fixed.waves[0], fixed.waves[1]}};
  SmallVector<Point> choices;
  int group = mma.instruction.getWaves();
  int most = fixed.tile.empty() ? 8 : Target::kMaxThreads / target.waveSize;
  for (int fast = 1; fast <= (group > 1 ? 2 : most); fast *= 2)
    for (int slow = group; fast * slow <= most; slow *= 2)
      choices.push_back(mma.fastSide == 0 ? Point{fast, slow}
                                          : Point{slow, fast});
  return choices;
}

/// The extents along m or n of which no smaller one needs as few tiles.
SmallVector<int> Search::getSizes(int side, int waves,
                                  const MmaConfig &mma) const {
  if (!fixed.tile.empty())
    return {fixed.tile[side]};
  int unit = waves * mma.getExtent(side);
  if (mma.instruction.isMatrix())
    unit = std::max(unit, 16 * waves);
  // Odd sizes pay where they fit a problem, and lose where it is not known.
  // They would also cross the blocks that share a scale.
  bool takesAny = size.isStatic && mma.instruction.isMatrix() &&
                  (mma.scaleBlock == 0 || !mma.isWarpSpecialized);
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
  // Beside tensor DMA, lanes copy only the operands that it cannot address.
  if (target.has(Feature::AsyncCopy | Feature::DirectToLds) &&
      !target.has(Feature::TensorDma))
    ways.emplace_back(Direct, 0);
  // A SIMD that takes four cycles to issue needs a second wave to keep up.
  if (target.speeds.issueCycles > 1 && target.registers.accumulation != 0)
    ways.emplace_back(Registers, 4);
  if (target.has(Feature::Tma | Feature::TensorDma))
    ways.emplace_back(Engine, target.countEngineLoaders());
  // One producer wave leaves room for more workgroups.
  if (target.countEngineLoaders() > 1)
    ways.emplace_back(Engine, 1);
  SmallVector<std::pair<CopyKind, int>> tried;
  for (auto [copy, loaders] : ways) {
    schedule.copy = fixed.copy.value_or(copy);
    schedule.loaders = fixed.loaders.value_or(
        schedule.copy == Engine && loaders == 0 ? target.countEngineLoaders()
                                                : loaders);
    std::pair way(*schedule.copy, *schedule.loaders);
    std::optional<MmaConfig> mma = MmaConfig::select(spec, target, schedule);
    if (!mma || llvm::is_contained(tried, way))
      continue;
    tried.push_back(way);
    tryShapes(schedule, *mma);
  }
}

void Search::tryShapes(Schedule schedule, const MmaConfig &mma) {
  schedule.instruction = mma.instruction.is32x32()
                             ? InstructionKind::Matrix32x32
                         : mma.instruction.isMatrix() ? InstructionKind::Matrix
                                                      : InstructionKind::Vector;
  int mostAccs = mma.getMostAccumulators(target);
  struct Shape {
    Point tile, waves;
    /// The estimates without split-K, and with it.
    std::array<double, 2> cycles;
    bool isTried = false;
  };
  SmallVector<Shape, 0> shapes;
  for (Point waves : getWaves(mma)) {
    // Producers serve a wave on each SIMD, or the one wave of a tiny tile.
    if (schedule.loaders > 0 && !fixed.loaders && !mma.isWarpSpecialized &&
        !llvm::is_contained({1, Target::kSimdsPerCU}, waves[0] * waves[1]))
      continue;
    SmallVector<int> columns = getSizes(1, waves[1], mma);
    for (int m : getSizes(0, waves[0], mma)) {
      for (int n : columns) {
        double accs = double(m) * n / waves[0] / waves[1] / target.waveSize;
        if (accs <= mostAccs || !fixed.tile.empty())
          shapes.push_back(
              {{m, n},
               waves,
               {model.estimateRoughly(mma, {m, n}, waves, false),
                model.estimateRoughly(mma, {m, n}, waves, maySplit)}});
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
          llvm::any_of(best, [](Candidate &c) { return c.overshoot == 1; });
      bool isWanted =
          ++seen <= kShapes || (isPlain && (++plain <= kShapes / 2 || !hasFit));
      if (!isWanted || std::exchange(shape.isTried, true))
        continue;
      schedule.waves.assign(shape.waves.begin(), shape.waves.end());
      schedule.tile = {shape.tile[0], shape.tile[1], 0};
      tryDepths(schedule, mma);
    }
  }
}

void Search::tryDepths(Schedule schedule, const MmaConfig &mma) {
  int depth = mma.instruction.getDepth();
  int bytes = plan::getStorageBytes(mma.instruction.aType);
  int most =
      std::max(depth, std::min(2 * kMaxChosenTile / bytes, kMaxChosenTile));
  if (!fixed.tile.empty())
    depth = most = fixed.tile[2];
  bool hasTransposed = llvm::any_of(
      accesses.operands, [](auto &operand) { return operand.fastSide == 0; });
  schedule.transposingReads = fixed.transposingReads.value_or(
      hasTransposed && mma.getTransposingRead(target));
  for (; depth <= most; depth *= 2) {
    schedule.tile[2] = depth;
    tryPipelines(schedule, mma);
    if (depth >= size.k)
      break;
  }
}

void Search::tryPipelines(Schedule schedule, const MmaConfig &mma) {
  using enum OverlapKind;
  const Instruction &instruction = mma.instruction;
  double steps = size.countSteps(schedule.tile[2]);
  SmallVector<OverlapKind, 3> overlaps = {None};
  if (instruction.isMatrix() && !mma.isWarpSpecialized && steps > 2)
    overlaps.push_back(Interleave);
  if (overlaps.size() > 1 && target.speeds.issueCycles > 1 &&
      schedule.waves[0] * schedule.waves[1] == 2 * Target::kSimdsPerCU)
    overlaps.push_back(PingPong);
  if (fixed.readAhead == true)
    overlaps = {Interleave};

  bool copies = schedule.copy != CopyKind::Registers;
  for (OverlapKind overlap : getChoices(fixed.overlap, overlaps)) {
    schedule.overlap = overlap;
    schedule.readAhead = fixed.readAhead.value_or(overlap == Interleave);
    SmallVector<int, 8> depths = {1, 2, 3, 4};
    if (copies)
      depths = mma.isWarpSpecialized ? SmallVector<int, 8>{1, 2, 3, 4, 5, 7}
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
        if (!tryGrids(schedule, mma))
          break;
        fits = true;
      }
      if (!fits || (prefetch >= steps && !mma.isWarpSpecialized))
        break;
    }
  }
}

/// Returns whether the schedule can be met.
bool Search::tryGrids(Schedule schedule, const MmaConfig &mma) {
  auto keepFirst = [&](const Twine &reason) { complaint = reason.str(); };
  std::optional<MatmulTiling> tiling =
      MatmulTiling::get(spec, target, mma, accesses, schedule,
                        complaint.empty() ? Complaint(keepFirst) : Complaint());
  if (!tiling)
    return false;
  // In a shallow step, lanes that bypass shared memory would take short runs.
  bool bypasses = false;
  for (auto [path, access] :
       llvm::zip_equal(tiling->paths, accesses.operands)) {
    bypasses |= path.bypasses;
    if (path.bypasses && fixed.tile.empty() && schedule.tile[2] < size.k &&
        getExtent(path.load.sides[1], Digit::Register) * access.storedBytes <
            Target::kAccessBytes &&
        !best.empty())
      return true;
  }
  Occupancy occupancy(*tiling, target);
  Point tile = {schedule.tile[0], schedule.tile[1]};
  if (!fixed.band)
    schedule.band = model.chooseBand(tile, occupancy.workgroups);

  std::optional<double> overshoot;
  auto consider = [&](GridKind grid, int splits) {
    schedule.grid = grid;
    schedule.splitK = splits;
    if (fixed.cluster.empty() && target.has(Feature::TensorDma)) {
      // A few workgroups do not strain L2.
      bool pays =
          grid == GridKind::Tiles &&
          2 * size.countTiles(tile[0], tile[1]) * splits >= target.numCUs;
      Point cluster = pays ? tiling->chooseCluster(spec) : Point{1, 1};
      schedule.cluster.assign(cluster.begin(), cluster.end());
    }
    // The overshoot takes longer to find, and is at least 1.
    auto [cycles, bottleneck] = model.estimate(*tiling, occupancy, schedule);
    Candidate candidate = {{}, 1, cycles, ++count, bottleneck};
    auto isGood = [&] {
      return best.size() < limit || candidate < best.front();
    };
    if (!isGood())
      return;
    if (!overshoot)
      overshoot = limits.getOvershoot(*tiling);
    candidate.overshoot = *overshoot;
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
  bool stays =
      mma.isWarpSpecialized && tiles > target.numCUs * occupancy.workgroups;
  GridKind grid =
      fixed.grid.value_or(stays ? GridKind::Persistent : GridKind::Tiles);
  consider(grid, fixed.splitK.value_or(1));
  if (!maySplit || grid == GridKind::StreamK)
    return true;
  // Only splits that just fill a round are worth their second launch.
  // Lanes that load their own operand hide its latency behind other waves.
  SmallVector<double, 4> shares = {0.5, 1, 2};
  if (bypasses && occupancy.workgroups > 2)
    shares.append({double(occupancy.workgroups), 2.0 * occupancy.workgroups});
  int last = 1;
  for (double share : shares) {
    int splits = std::min<double>(
        {kMaxSplits, share * target.numCUs / tiles, steps / kMinStepsPerSplit});
    if (splits > last)
      consider(grid, last = splits);
  }
  // Stream-K's loop over tiles keeps more values alive.
  constexpr int kStreamRegisters = 32;
  if (!fixed.grid && !bypasses && fixed.getClusterSize() == 1 &&
      tiles < 2 * target.numCUs &&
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
       << spec.computeTypes[0] << "' by '" << spec.computeTypes[1] << "'";
    if (!fixed.tile.empty())
      os << " whose depth divides the tile's k of " << fixed.tile[2];
  }
  std::sort_heap(best.begin(), best.end());
  return std::move(best);
}

SmallVector<Candidate, 0>
kernel::findSchedules(const KernelSpec &spec, const Target &target,
                      const Schedule &fixed, const ProblemSize &size,
                      bool maySplit, size_t limit, std::string &complaint) {
  return Search(spec, target, fixed, size, maySplit, limit, complaint).run();
}
