//===- CostModel.cpp - What a schedule would cost -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A kernel takes as long as the busiest of a unit's parts, or as one workgroup
// takes alone, or as memory does. None of these hides another perfectly.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

constexpr double kLineBytes = 128;

namespace {
/// What the hardware's rates leave open. Each family's were fitted to the times
/// of several hundred kernels: modelled ones for AMD, and an H200's.
struct Weights {
  /// Factors on what a step takes of shared memory, of the cache, and of a
  /// wave's time for other instructions, and on a load's latency.
  double shared, cache, vector, issue, latency;
  /// For a step with and without overlap: how sharply its parts blend, and what
  /// each barrier adds.
  double overlapped, overlappedBarrier, plain, plainBarrier;
  /// Before a tile's first step, and factors on its epilogue and its stores.
  double start, epilogue, store;
  /// How much slower an epilogue is for a wave that has its SIMD to itself.
  double loneWave;
  /// How sharply workgroups that share a unit blend, and the units with memory.
  double sharing, memorySharing;
  /// Factors on the time of memory, of filling the caches, and on a split sum's
  /// second launch and its bytes.
  double memory, fills, launch, partialSums;
};
} // namespace

// clang-format off
constexpr Weights kWeights[] = {
  {1,    1.1,  1.4, 1.2, 1.2, 10, 115, 1.4, 100, 1170, 0.9, 0.62, 1,   3.4, 3.8, 1.1, 1,   0.56, 1.2}, // CDNA
  {0.5,  0.62, 1.7, 1.1, 1.8, 6,  31,  1.3, 142, 1400, 1.1, 0.94, 1,   2.7, 4.2, 1,   1,   0.84, 0.94}, // RDNA
  {1.1,  0.65, 1,   15,  1.9, 20, 45,  3,   55,  700,  0.8, 0.8,  1.8, 3.4, 1.9, 0.4, 0.6, 0.57, 1.3}, // NVIDIA
};
// clang-format on

static const Weights &getWeights(const Target &target) {
  return kWeights[target.has(Feature::Ptx) ? 2 : target.waveSize == 32];
}

/// A maximum to which the others still add a little. The higher `sharpness`,
/// the less.
static double blend(double sharpness, std::initializer_list<double> times) {
  double longest = std::max(times), sum = 0;
  for (double time : times)
    sum += std::pow(time / longest, sharpness);
  return longest * std::pow(sum, 1 / sharpness);
}

double CostModel::getMemoryCycles() const {
  return (size.factorBytes[0] + size.factorBytes[1] + size.resultBytes) /
         target.memoryBytesPerCycle;
}

/// The bytes that enter the L2 caches, which hold what their tiles share at a
/// time, and a factor that is small.
double CostModel::getCacheFills(Point tile, int resident, int band) const {
  std::array counts = {std::ceil(size.m / tile[0]),
                       std::ceil(size.n / tile[1])};
  double tiles = counts[0] * counts[1];
  double together =
      std::clamp(std::min<double>(target.units * resident, size.batch * tiles) /
                     target.dies,
                 1.0, tiles);
  double rows = std::max(std::min<double>({counts[0], together, double(band)}),
                         together / counts[1]);
  std::array sharers = {together / rows, rows};
  double bytes = 0;
  for (int i : {0, 1}) {
    double fills = counts[1 - i] / sharers[i];
    if (size.factorBytes[i] < target.speeds.cacheBytes / 2.0)
      fills = std::min<double>(fills, target.dies);
    bytes += size.factorBytes[i] * fills;
  }
  return bytes;
}

int CostModel::chooseBand(Point tile, int resident) const {
  constexpr int kBands[] = {1, 2, 4, 8, 16};
  return std::ranges::min(kBands, {}, [&](int band) {
    return std::round(getCacheFills(tile, resident, band) / 1024);
  });
}

double CostModel::estimateRoughly(const Multiplier &multiplier, Point tile,
                                  Point waves, bool maySplit) const {
  double tiles = size.countTiles(tile[0], tile[1]);
  double rounds = std::ceil(tiles / target.units);
  if (maySplit && 2 * tiles <= target.units)
    rounds = 1.25 / std::floor(target.units / tiles);
  double bytes = plan::getStorageBytes(multiplier.instruction.aType);
  double group = multiplier.instruction.getWaves();
  double multiply = double(tile[0]) * tile[1] /
                    multiplier.instruction.getRate() /
                    std::min<double>(Target::kSimdsPerUnit,
                                     waves[0] * waves[1] * std::ceil(rounds));
  double shared = (tile[0] * waves[1] + tile[1] * waves[0]) * bytes / group /
                  target.speeds.sharedReads;
  double cache = (tile[0] + tile[1]) * bytes / target.speeds.cacheReads;
  return rounds * size.steps * size.k * blend(3, {multiply, shared, cache});
}

namespace {
/// The cycles for which one step of a workgroup occupies each part of a unit.
struct StepCost {
  StepCost(const ProductTiling &tiling, const Target &target,
           const ProblemSize &size, const ProductAccesses &accesses);

  /// Of one wave on its SIMD: multiplies, other arithmetic, and issuing
  /// accesses.
  double multiply = 0, vector = 0, issue = 0;
  double shared = 0, cache = 0;
};
} // namespace

StepCost::StepCost(const ProductTiling &tiling, const Target &target,
                   const ProblemSize &size, const ProductAccesses &accesses) {
  const Speeds &speeds = target.speeds;
  const Instruction &instruction = tiling.multiplier.instruction;
  auto [tileM, tileN, tileK] = tiling.tile;
  double waves = double(tiling.threads) / target.waveSize;
  double pass = target.waveSize == 64 ? 4 : 1;
  multiply = double(tileM) * tileN * tileK / instruction.getRate() / waves;

  for (auto [i, operand] : llvm::enumerate(tiling.operands)) {
    const ProductAccesses::Factor &access = accesses.factors[i];
    int bytes = operand.shared.elementBytes;
    if (instruction.readsShared()) {
      // Each instruction reads all of both its operands.
      int fast = tiling.multiplier.fastSide;
      double columns = instruction.getColumns();
      double rows =
          4.0 * getExtent(tiling.layouts.sum.sides[fast], Digit::Register);
      shared += double(tileM) * tileN * tileK * bytes /
                (int(i) == fast ? columns : rows) / speeds.sharedReads;
      issue = double(tileK) / instruction.getDepth();
    } else {
      const Layout &layout = tiling.layouts.operands[i];
      double laneBytes =
          double(layout.getRegisterCount()) * bytes * tileK / tiling.sliceDepth;
      int width = getSharedAccessBytes(operand.shared, layout, operand.read);
      shared += tiling.threads * laneBytes * std::max(1.0, 8.0 / width) /
                speeds.sharedReads;
      issue += pass * laneBytes / width;
    }

    // A cache line that a tile takes only part of is fetched again later.
    double rows = std::min<double>(operand.copy == CopyKind::Engine
                                       ? operand.shared.shape[0]
                                       : tiling.tile[i],
                                   i == 0 ? size.m : size.n);
    double run = access.fastSide == 1 ? tileK : rows;
    if (operand.copy == CopyKind::Engine)
      run = operand.shared.panel;
    double whole = access.fastSide == 1 ? size.k : i == 0 ? size.m : size.n;
    double stored =
        access.prologueInstructions > 0 ? access.storedBytes : bytes;
    double waste = std::max(std::min(kLineBytes / stored, whole) / run, 1.0);
    double fetch = rows * std::min<double>(tileK, size.k) * stored * waste /
                   speeds.cacheReads;
    if (operand.copy == CopyKind::Engine) {
      cache += fetch;
      continue;
    }
    const Layout &load = operand.load;
    double loads = double(load.getRegisterCount()) / load.fragment;
    double lanes = load.getThreadCount() * loads;
    cache += std::max(fetch, lanes * std::max(load.fragment * stored, 4.0) /
                                 (1.2 * speeds.cacheReads));
    double arithmetic = loads * (access.tracksCoordinates ? 2 : 0);
    if (!tiling.multiplier.isScaled)
      arithmetic += load.getRegisterCount() * access.prologueInstructions;
    // A ring's loaders were timed to lose this much in each step that they
    // stage.
    constexpr double kStagingInstructions = 230;
    if (instruction.readsShared() && operand.copy == CopyKind::Registers)
      arithmetic += kStagingInstructions;
    if (operand.copy == CopyKind::Registers) {
      int width = getSharedAccessBytes(operand.shared, load);
      double laneBytes = double(load.getRegisterCount()) * bytes;
      shared += load.getThreadCount() * laneBytes / width * (width + 4) /
                (1.25 * speeds.sharedWrites);
      loads += laneBytes / width;
      if (access.fastSide != operand.shared.fastSide ||
          load.fragment * bytes < 4)
        arithmetic += laneBytes / 4 * (bytes == 1 ? 3 : bytes == 2);
    } else {
      shared += lanes * load.fragment * bytes / speeds.sharedWrites;
    }
    if (tiling.loaderThreads == 0) {
      issue += pass * loads;
      vector += pass * arithmetic;
    } else {
      // Loaders must keep up.
      cache = std::max(cache, 4 * (4 * loads + arithmetic));
    }
  }
}

double CostModel::estimate(const ProductTiling &tiling,
                           const Occupancy &occupancy,
                           const Schedule &schedule) const {
  const Speeds &speeds = target.speeds;
  const Weights &weights = getWeights(target);
  auto [tileM, tileN, tileK] = tiling.tile;
  bool isRing = tiling.multiplier.instruction.readsShared();
  double waves = double(tiling.threads) / target.waveSize;
  StepCost step(tiling, target, size, accesses);
  double shared = weights.shared * step.shared,
         cache = weights.cache * step.cache;
  double work = step.multiply + weights.vector * step.vector;

  // A workgroup's share.
  double tiles = size.countTiles(tileM, tileN),
         parts = schedule.splitK.value_or(1);
  double steps = std::ceil(size.countSteps(tileK) / parts);
  double perUnit = std::ceil(tiles * parts / target.units), stores = 1;
  if (schedule.grid == GridKind::StreamK) {
    steps = std::ceil(tiles * steps / target.units);
    parts = std::ceil((size.countSteps(tileK) - 1) / steps) + 1;
    stores = std::ceil(tiles * parts / target.units);
    perUnit = 1;
  }
  if (!tiling.copies() && steps > tiling.prefetch)
    steps = std::ceil(steps / tiling.prefetch) * tiling.prefetch;

  // One step of a workgroup that has the unit to itself.
  double fills =
      getCacheFills({tileM, tileN}, occupancy.workgroups, *schedule.band);
  double misses = std::min(1.0, fills / (tiles * size.countSteps(tileK) *
                                         step.cache * speeds.cacheReads));
  double latency = weights.latency * std::lerp<double>(speeds.cacheLatency,
                                                       speeds.memoryLatency,
                                                       std::sqrt(misses));
  double simd = std::ceil(waves / Target::kSimdsPerUnit) * work;
  double wave = work + weights.issue * step.issue;
  double barriers = tiling.buffers == 1 ? 2 : 1;
  double alone =
      isRing || tiling.overlap == OverlapKind::Interleave
          ? blend(weights.overlapped, {std::max(simd, wave), shared, cache}) +
                barriers * weights.overlappedBarrier
          : blend(weights.plain, {std::max(simd, wave), shared, cache}) +
                barriers * weights.plainBarrier;
  // Loaders write a single buffer in one burst, which multiplies hide only in
  // part.
  constexpr double kExposedWrites = 0.3;
  if (tiling.loaderThreads != 0 && tiling.buffers == 1)
    alone += kExposedWrites * tiling.sharedBytes / speeds.sharedWrites;
  alone = blend(4, {alone, (latency + cache) / tiling.prefetch});

  // Persistent loaders have the next tile's first steps ready.
  double start =
      weights.start +
      cache * std::min<double>(steps, tiling.copies() ? 1 : tiling.prefetch) +
      shared / 2;
  bool hidesStart = isRing && schedule.grid == GridKind::Persistent;
  double elementBytes =
      parts > 1 ? 4 : size.resultBytes / (size.batch * size.m * size.n);
  double epilogue = weights.epilogue * (target.waveSize == 64 ? 4 : 1) *
                    tiling.sumRegisters *
                    (parts > 1 ? 1 : 1.5 + size.epilogueInstructions);
  double store = weights.store * std::min<double>(tileM, size.m) *
                 std::min<double>(tileN, size.n) * elementBytes /
                 (speeds.cacheReads / 2.0);
  double end =
      std::max(weights.loneWave, std::ceil(waves / Target::kSimdsPerUnit)) *
          epilogue +
      store;
  auto getRound = [&](double resident) {
    double own = steps * alone + stores * (end + (hidesStart ? 0 : start));
    if (resident <= 1)
      return resident * own;
    double simds = std::ceil(resident * waves / Target::kSimdsPerUnit);
    return blend(weights.sharing, {own, simds * (steps * work + epilogue),
                                   resident * steps * shared,
                                   resident * (steps * cache + store)});
  };
  double resident = std::min<double>(occupancy.workgroups, perUnit);
  double cycles = std::floor(perUnit / resident) * getRound(resident) +
                  getRound(std::fmod(perUnit, resident)) +
                  (hidesStart ? start : 0);

  double partialSums = parts > 1
                           ? weights.partialSums * parts * size.batch * size.m *
                                 size.n * 2 / target.memoryBytesPerCycle
                           : 0;
  cycles =
      blend(weights.memorySharing,
            {cycles, weights.memory * getMemoryCycles() + partialSums,
             weights.fills * fills / (target.units * speeds.cacheReads / 2.0)});
  // More copies of the loop must gain enough to pay for compiling and fetching
  // them.
  if (!tiling.copies())
    cycles *= 1 + 0.004 * (tiling.prefetch - 1);
  if (parts == 1)
    return cycles;
  return cycles + weights.launch * speeds.launch + partialSums +
         parts * speeds.memoryLatency / 8;
}
