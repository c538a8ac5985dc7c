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

double CostModel::estimateRoughly(const Multiplier &multiplier,
                                  const Schedule &schedule,
                                  bool maySplit) const {
  ArrayRef<int> tile = schedule.tile, waves = schedule.waves;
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
      bool isA = int(i) == tiling.multiplier.fastSide;
      double repeats =
          isA ? double(tiling.tile[1 - i]) / instruction.getColumns()
              : double(tiling.tile[1 - i]) / 2 /
                    getExtent(tiling.layouts.sum.sides[1 - i],
                              Digit::Register) /
                    2;
      shared += repeats * tiling.tile[i] * tileK * bytes / speeds.sharedReads;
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
    double rows = std::min<double>(tiling.tile[i], i == 0 ? size.m : size.n);
    double run = access.fastSide == 1 ? tileK : rows;
    double whole = access.fastSide == 1 ? size.k : i == 0 ? size.m : size.n;
    double waste = std::max(std::min(kLineBytes / bytes, whole) / run, 1.0);
    double fetch = rows * std::min<double>(tileK, size.k) * bytes * waste /
                   speeds.cacheReads;
    if (operand.copy == CopyKind::Engine) {
      cache += fetch;
      continue;
    }
    const Layout &load = operand.load;
    double loads = double(load.getRegisterCount()) / load.fragment;
    double lanes = load.getThreadCount() * loads;
    cache += std::max(fetch, lanes * std::max(load.fragment * bytes, 4) /
                                 (1.2 * speeds.cacheReads));
    double arithmetic = loads * (access.tracksCoordinates ? 2 : 0);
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
  auto [tileM, tileN, tileK] = tiling.tile;
  bool isRing = tiling.multiplier.instruction.readsShared();
  double waves = double(tiling.threads) / target.waveSize;
  double pass = target.waveSize == 64 ? 4 : 1;
  StepCost step(tiling, target, size, accesses);

  // A workgroup's share.
  double tiles = size.countTiles(tileM, tileN), parts = *schedule.splitK;
  double steps = std::ceil(size.countSteps(tileK) / parts);
  double perUnit = std::ceil(tiles * parts / target.units), stores = 1;
  if (schedule.grid == GridKind::StreamK) {
    steps = std::ceil(tiles * steps / target.units);
    parts = std::ceil((size.countSteps(tileK) - 1) / steps) + 1;
    stores = std::ceil(tiles * parts / target.units);
    perUnit = 1;
  }

  double cached = std::min(
      1.0,
      getCacheFills({tileM, tileN}, occupancy.workgroups, *schedule.band) /
          (tiles * size.countSteps(tileK) * step.cache * speeds.cacheReads));
  double latency = std::lerp<double>(speeds.cacheLatency, speeds.memoryLatency,
                                     std::sqrt(cached));
  double simd =
      std::ceil(waves / Target::kSimdsPerUnit) * (step.multiply + step.vector);
  double barriers = tiling.buffers == 1 ? 2 : 1, alone = 0;
  if (isRing)
    alone = blend(8, {simd, step.shared, step.cache}) + 20;
  else if (tiling.overlap == OverlapKind::Interleave)
    alone = blend(5, {simd, step.shared, step.cache,
                      step.multiply + step.vector + step.issue}) +
            barriers * 30 + (tiling.readsAhead ? 0 : 150);
  else if (tiling.overlap == OverlapKind::PingPong)
    alone = blend(4, {simd, step.shared + step.cache / 2}) + 250;
  else
    alone = blend(1.3, {simd, step.shared, step.cache / 2}) + barriers * 100;
  alone = blend(4, {alone, (latency + step.cache) / tiling.prefetch});

  double elementBytes =
      parts > 1 ? 4 : size.resultBytes / (size.batch * size.m * size.n);
  double compute = pass * tiling.sumRegisters *
                   (parts > 1 ? 1 : 1.5 + size.epilogueInstructions);
  double store = std::min<double>(tileM, size.m) *
                 std::min<double>(tileN, size.n) * elementBytes /
                 (speeds.cacheReads / 2.0);
  double edges =
      stores * (std::ceil(waves / Target::kSimdsPerUnit) * compute + store);
  // Persistent loaders have the next tile's first steps ready.
  double start = speeds.memoryLatency + step.cache + 500;
  bool hidesStart = isRing && schedule.grid == GridKind::Persistent;
  auto getRound = [&](double resident) {
    if (resident == 0)
      return 0.0;
    double own = steps * alone + edges + (hidesStart ? 0 : stores * start);
    double simds = std::ceil(resident * waves / Target::kSimdsPerUnit);
    double busy =
        blend(5, {simds * (steps * (step.multiply + step.vector) + compute),
                  resident * steps * step.shared,
                  resident * (steps * step.cache + store)});
    return resident == 1 ? own : blend(3, {own, busy});
  };
  double resident = std::min<double>(occupancy.workgroups, perUnit);
  double cycles = std::floor(perUnit / resident) * getRound(resident) +
                  getRound(std::fmod(perUnit, resident)) +
                  (hidesStart ? start + 100 : 0);

  double partial = parts > 1 ? parts * size.batch * size.m * size.n * 4 : 0;
  double fills =
      getCacheFills({tileM, tileN}, occupancy.workgroups, *schedule.band);
  double fillRate =
      target.dies > 1 ? target.dies * 1024 : target.memoryBytesPerCycle;
  cycles = blend(
      4, {cycles, getMemoryCycles() + partial / target.memoryBytesPerCycle / 2,
          fills / fillRate});
  if (parts == 1)
    return cycles;
  return cycles + speeds.launch + partial / target.memoryBytesPerCycle / 2 +
         parts * speeds.memoryLatency / 8;
}
