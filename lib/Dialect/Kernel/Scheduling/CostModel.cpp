//===- CostModel.cpp - What a schedule would cost -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A kernel takes as long as the busiest of a CU's parts, or as one workgroup
// takes alone, or as memory does. None of these hides another perfectly.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

constexpr double kLineBytes = 128;
constexpr double kDwordBytes = 4, kAccumulatorBytes = 4;

// These estimates hold for all families, and are not fitted.

/// The share of the L2 cache that an operand can keep to itself.
constexpr double kCacheShare = 0.5;
/// Stores and fills of the L2 cache run at this share of the rate of its reads.
constexpr double kCacheWriteRate = 0.5;
/// Loads from the L2 cache issue this much faster than their bytes arrive.
constexpr double kLoadIssueRate = 1.2;
/// A lane's narrower read of shared memory takes as long as one of this width.
constexpr double kFullRateSharedBytes = 8;
/// `Speeds::sharedWrites` is for 16 bytes a lane. With their address, this many
/// times as much moves.
constexpr double kSharedWriteOverhead = (16 + kDwordBytes) / 16;
/// Vector instructions for a load whose coordinates are tracked, and for each
/// dword of 8-bit and of 16-bit elements that is transposed or packed.
constexpr double kCoordinateInstructions = 2;
constexpr double kBytePacking = 3, kHalfPacking = 1;
/// What issuing a wgmma takes, with its descriptors.
constexpr double kWgmmaIssueCycles = 8;
/// How much longer than wgmma's rate mma.sync takes on a chip that has both.
constexpr double kOldMmaCost = 1.5;
/// The cycles from one of a wave's dequantizing instructions to the next, each
/// of which waits for a load or for the last.
constexpr double kDependentCycles = 6;
/// What TMA takes to fill a cache line's worth beyond a matrix with zeros.
constexpr double kMissingLineCycles = 7;
/// What a producer wave takes for a vector instruction, and how many of those
/// an access is worth.
constexpr double kProducerCycles = 4, kProducerAccess = 4;
/// What it is worth in vector instructions to advance the loop and start a
/// step.
constexpr double kLoopInstructions = 100;
/// How much longer vector multiplies take in a wave that is alone on its SIMD.
constexpr double kLoneWaveStalls = 0.6;
/// Vector instructions that convert and store an accumulator.
constexpr double kStoreInstructions = 1.5;
/// The share of a k step's time in shared memory that precedes the first step.
constexpr double kFirstSharedShare = 0.5;
/// How sharply a k step blends with the latency of its loads, and the parts of
/// the rough estimate with each other.
constexpr double kLatencySharpness = 4, kRoughSharpness = 3;
/// How much longer than its share a split makes the rough estimate.
constexpr double kRoughSplitCost = 1.25;
/// What each further copy of the loop must gain, to pay for compiling and
/// fetching it.
constexpr double kLoopCopyCost = 0.004;
/// What it takes to find a tile's group, once the groups' sizes are loaded.
constexpr double kFindGroupCycles = 1200;
/// Split-K's second launch loads so many parts at a time.
constexpr double kPartsInFlight = 8;

/// A maximum to which the others still add a little. The higher `sharpness`,
/// the less.
static double blend(double sharpness, std::initializer_list<double> times) {
  double longest = std::max(times), sum = 0;
  for (double time : times)
    sum += std::pow(time / longest, sharpness);
  return longest * std::pow(sum, 1 / sharpness);
}

double CostModel::getMemoryCycles() const {
  return (size.operandBytes[0] + size.operandBytes[1] + size.resultBytes) /
         target.memoryBytesPerCycle;
}

/// The bytes that enter the L2 caches, which hold what their tiles share at a
/// time, and an operand that is small.
double CostModel::getCacheFills(Point tile, int workgroupsPerCU,
                                int band) const {
  std::array counts = {std::ceil(size.m / tile[0]),
                       std::ceil(size.n / tile[1])};
  double tiles = counts[0] * counts[1];
  double together = std::clamp(
      std::min<double>(target.numCUs * workgroupsPerCU, size.batch * tiles) /
          target.numXCDs,
      1.0, tiles);
  double rows = std::max(std::min<double>({counts[0], together, double(band)}),
                         together / counts[1]);
  std::array sharers = {together / rows, rows};
  double bytes = 0;
  for (int i : {0, 1}) {
    double fills = counts[1 - i] / sharers[i];
    if (size.operandBytes[i] < target.speeds.cacheBytes * kCacheShare)
      fills = std::min<double>(fills, target.numXCDs);
    bytes += size.operandBytes[i] * fills;
  }
  return bytes;
}

int CostModel::chooseBand(Point tile, int workgroupsPerCU) const {
  constexpr int kBands[] = {1, 2, 4, 8, 16};
  // A smaller gain is rounding, and the narrowest band wins.
  constexpr double kLeastGainBytes = 1024;
  return std::ranges::min(kBands, {}, [&](int band) {
    return std::round(getCacheFills(tile, workgroupsPerCU, band) /
                      kLeastGainBytes);
  });
}

double CostModel::estimateRoughly(const MmaConfig &mma, Point tile, Point waves,
                                  bool maySplit) const {
  double tiles = size.countTiles(tile[0], tile[1]);
  double rounds = std::ceil(tiles / target.numCUs);
  if (maySplit && 2 * tiles <= target.numCUs)
    rounds = kRoughSplitCost / std::floor(target.numCUs / tiles);
  // Beside vector multiplies, adding up stream-K's parts costs little.
  else if (maySplit && !mma.instruction.isMatrix() && rounds <= 2)
    rounds = tiles / target.numCUs;
  double bytes = plan::getStorageBytes(mma.instruction.aType);
  double group = mma.instruction.getWaves();
  double multiply = double(tile[0]) * tile[1] / mma.instruction.getRate() /
                    std::min<double>(Target::kSimdsPerCU,
                                     waves[0] * waves[1] * std::ceil(rounds));
  double shared = (tile[0] * waves[1] + tile[1] * waves[0]) * bytes / group /
                  target.speeds.sharedReads;
  double cache = (tile[0] + tile[1]) * bytes / target.speeds.cacheReads;
  return rounds * size.steps * size.k *
         blend(kRoughSharpness, {multiply, shared, cache});
}

namespace {
/// The cycles for which one step of a workgroup occupies each part of a CU.
struct StepCost {
  StepCost(const MatmulTiling &tiling, const Target &target,
           const ProblemSize &size, const MatmulAccesses &accesses);

  /// Of one wave on its SIMD: multiplies, other arithmetic, and issuing
  /// accesses.
  double multiply = 0, vector = 0, issue = 0;
  /// Arithmetic on each element of an operand, which no multiply hides.
  double dequantize = 0;
  /// What the wave waits besides, in which others can run.
  double stalls = 0;
  double shared = 0, cache = 0;
};
} // namespace

StepCost::StepCost(const MatmulTiling &tiling, const Target &target,
                   const ProblemSize &size, const MatmulAccesses &accesses) {
  const Speeds &speeds = target.speeds;
  const Instruction &instruction = tiling.mma.instruction;
  auto [tileM, tileN, tileK] = tiling.tile;
  double waves = double(tiling.threads) / target.waveSize;
  double pass = speeds.issueCycles;
  multiply = double(tileM) * tileN * tileK / instruction.getRate() / waves;
  if (instruction.family == Instruction::Family::MmaSync &&
      target.has(Feature::WarpgroupMma) && !instruction.accType.isF64())
    multiply *= kOldMmaCost;
  if (tiling.mma.hasPartialSums())
    vector += pass * tiling.layouts.acc.getRegisterCount();

  for (auto [i, path] : llvm::enumerate(tiling.paths)) {
    const MatmulAccesses::Operand &access = accesses.operands[i];
    int bytes = path.shared.elementBytes;
    if (instruction.readsShared()) {
      // Each instruction reads all of both its operands.
      constexpr double kLanesPerRow = 4;
      int fast = tiling.mma.fastSide;
      double columns = instruction.getColumns();
      double rows = kLanesPerRow *
                    getExtent(tiling.layouts.acc.sides[fast], Digit::Register);
      shared += double(tileM) * tileN * tileK * bytes /
                (int(i) == fast ? columns : rows) / speeds.sharedReads;
      issue = kWgmmaIssueCycles * tileK / instruction.getDepth();
    } else if (!path.bypasses) {
      const Layout &layout = tiling.layouts.operands[i];
      double laneBytes =
          double(layout.getRegisterCount()) * bytes * tileK / tiling.sliceDepth;
      int width = wave::getSharedAccessBytes(path.shared, layout, path.read);
      shared += tiling.threads * laneBytes *
                std::max(1.0, kFullRateSharedBytes / width) /
                speeds.sharedReads;
      issue += pass * laneBytes / width;
    }

    // A cache line that a tile takes only part of is fetched again later.
    double rows = std::min<double>(
        path.copy == CopyKind::Engine ? path.shared.shape[0] : tiling.tile[i],
        i == 0 ? size.m : size.n);
    double run = access.fastSide == 1 ? tileK : rows;
    if (path.copy == CopyKind::Engine)
      run = path.shared.panel;
    double whole = access.fastSide == 1 ? size.k : i == 0 ? size.m : size.n;
    double stored =
        access.prologueInstructions > 0 ? access.storedBytes : bytes;
    double waste = std::max(std::min(kLineBytes / stored, whole) / run, 1.0);
    double fetch = rows * std::min<double>(tileK, size.k) * stored * waste /
                   speeds.cacheReads;
    if (path.copy == CopyKind::Engine) {
      cache += fetch;
      if (path.mode) {
        shared += rows * tileK * bytes / speeds.sharedWrites;
        continue;
      }
      // In a single round, the tiles at the edge end last.
      double extent = i == 0 ? size.m : size.n;
      double count = std::ceil(extent / tiling.tile[i]);
      cache += kMissingLineCycles * (count * tiling.tile[i] - extent) * tileK *
               bytes / kLineBytes /
               (size.countTiles(tileM, tileN) <= target.numCUs ? 1 : count);
      continue;
    }
    const Layout &load = path.load;
    double elements = load.getRegisterCount() *
                      (path.bypasses ? tileK / tiling.sliceDepth : 1);
    double loads = elements / load.fragment;
    double lanes = load.getThreadCount() * loads;
    cache +=
        std::max(fetch, lanes * std::max(load.fragment * stored, kDwordBytes) /
                            (kLoadIssueRate * speeds.cacheReads));
    double arithmetic =
        loads * (access.tracksCoordinates ? kCoordinateInstructions : 0);
    if (!tiling.mma.takesPrologues())
      arithmetic += elements * access.prologueInstructions;
    // Producers were timed to lose this much in each step that they take
    // through registers.
    constexpr double kStagingInstructions = 230;
    if (tiling.mma.isWarpSpecialized && path.copy == CopyKind::Registers)
      arithmetic += kStagingInstructions;
    if (path.copy == CopyKind::Registers && !path.bypasses) {
      int width = wave::getSharedAccessBytes(path.shared, load);
      double laneBytes = double(load.getRegisterCount()) * bytes;
      shared += load.getThreadCount() * laneBytes / width *
                (width + kDwordBytes) /
                (kSharedWriteOverhead * speeds.sharedWrites);
      loads += laneBytes / width;
      if (access.fastSide != path.shared.fastSide ||
          load.fragment * bytes < kDwordBytes)
        arithmetic += laneBytes / kDwordBytes *
                      (bytes == 1   ? kBytePacking
                       : bytes == 2 ? kHalfPacking
                                    : 0);
    } else if (!path.bypasses) {
      shared += lanes * load.fragment * bytes / speeds.sharedWrites;
    }
    if (tiling.producerThreads == 0) {
      issue += pass * loads;
      (path.bypasses ? dequantize : vector) += pass * arithmetic;
      if (path.bypasses)
        stalls += (kDependentCycles - pass) * arithmetic;
    } else {
      // Producers must keep up.
      cache = std::max(cache, kProducerCycles *
                                  (kProducerAccess * loads + arithmetic));
    }
  }
  // Without a matrix unit, multiplies wait for all else that is issued.
  if (!instruction.isMatrix()) {
    multiply += std::exchange(issue, 0) + pass * kLoopInstructions;
    stalls += kLoneWaveStalls * multiply;
  }
}

Estimate CostModel::estimate(const MatmulTiling &tiling,
                             const Occupancy &occupancy,
                             const Schedule &schedule) const {
  const Speeds &speeds = target.speeds;
  const CostWeights &weights = target.tuning.cost;
  auto [tileM, tileN, tileK] = tiling.tile;
  bool isWarpSpecialized = tiling.mma.isWarpSpecialized;
  double waves = double(tiling.threads) / target.waveSize;
  StepCost step(tiling, target, size, accesses);
  auto [above, beside] = schedule.getCluster();
  double fetched =
      (double(tileM) / beside + double(tileN) / above) / (tileM + tileN);
  double shared = weights.shared * step.shared,
         cache = weights.cache * step.cache * fetched;
  double work = step.multiply +
                std::max(weights.vector, 1.0) * step.dequantize +
                weights.vector * step.vector;

  // A workgroup's share.
  double tiles = size.countTiles(tileM, tileN),
         parts = schedule.splitK.value_or(1);
  double steps = std::ceil(size.countSteps(tileK) / parts);
  double perCU = std::ceil(tiles * parts / target.numCUs), stores = 1;
  if (schedule.grid == GridKind::StreamK) {
    steps = std::ceil(tiles * steps / target.numCUs);
    parts = std::ceil((size.countSteps(tileK) - 1) / steps) + 1;
    stores = std::ceil(tiles * parts / target.numCUs);
    perCU = 1;
  }
  if (!tiling.copies() && steps > tiling.prefetch)
    steps = std::ceil(steps / tiling.prefetch) * tiling.prefetch;

  // One step of a workgroup that has the CU to itself.
  // Stream-K's workgroups are at different places along k, and share nothing.
  double fills = getCacheFills(
      {tileM, tileN},
      schedule.grid == GridKind::StreamK ? 0 : occupancy.workgroups,
      *schedule.band);
  double misses = std::min(1.0, fills / (tiles * size.countSteps(tileK) *
                                         step.cache * speeds.cacheReads));
  double latency = weights.latency * std::lerp<double>(speeds.cacheLatency,
                                                       speeds.memoryLatency,
                                                       std::sqrt(misses));
  double simd = std::ceil(waves / Target::kSimdsPerCU) * work;
  double wave = work + weights.issue * step.issue + step.stalls;
  double barriers = tiling.buffers == 1 ? 2 : 1;
  double alone =
      isWarpSpecialized || tiling.overlap == OverlapKind::Interleave
          ? blend(weights.overlapped, {std::max(simd, wave), shared, cache}) +
                barriers * weights.overlappedBarrier
          : blend(weights.plain, {std::max(simd, wave), shared, cache}) +
                barriers * weights.plainBarrier;
  // Producers write a single buffer in one burst, which multiplies hide only in
  // part. A wgmma in flight keeps one buffer more from them.
  constexpr double kExposedWrites = 0.3;
  if (tiling.producerThreads != 0 && tiling.buffers <= 1 + isWarpSpecialized)
    alone += kExposedWrites * tiling.sharedBytes / speeds.sharedWrites;
  alone =
      blend(kLatencySharpness, {alone, (latency + cache) / tiling.prefetch});

  // Persistent producers have the next tile's first steps ready.
  double start =
      weights.start +
      cache * std::min<double>(steps, tiling.copies() ? 1 : tiling.prefetch) +
      shared * kFirstSharedShare;
  bool hidesStart = isWarpSpecialized && schedule.grid == GridKind::Persistent;
  double elementBytes = parts > 1
                            ? kAccumulatorBytes
                            : size.resultBytes / (size.batch * size.m * size.n);
  double epilogue =
      weights.epilogue * speeds.issueCycles * tiling.accRegisters *
      (parts > 1 ? 1 : kStoreInstructions + size.epilogueInstructions);
  double store = weights.store * std::min<double>(tileM, size.m) *
                 std::min<double>(tileN, size.n) * elementBytes /
                 (speeds.cacheReads * kCacheWriteRate);
  if (tiling.resultBuffers)
    store *= weights.tmaStore;
  double end =
      std::max(weights.loneWave, std::ceil(waves / Target::kSimdsPerCU)) *
          epilogue +
      store + (size.isRagged ? speeds.cacheLatency + kFindGroupCycles : 0);
  auto getRound = [&](double workgroupsPerCU) {
    double own = steps * alone + stores * (end + (hidesStart ? 0 : start));
    if (workgroupsPerCU <= 1)
      return workgroupsPerCU * own;
    double simds = std::ceil(workgroupsPerCU * waves / Target::kSimdsPerCU);
    return blend(weights.sharing, {own, simds * (steps * work + epilogue),
                                   workgroupsPerCU * steps * shared,
                                   workgroupsPerCU * (steps * cache + store)});
  };
  double workgroupsPerCU = std::min<double>(occupancy.workgroups, perCU);
  double cycles =
      std::floor(perCU / workgroupsPerCU) * getRound(workgroupsPerCU) +
      getRound(std::fmod(perCU, workgroupsPerCU)) + (hidesStart ? start : 0);

  // Each launch of split-K is charged half the bytes of the partial sums.
  double partialSums =
      parts > 1 ? weights.partialSums * parts * size.batch * size.m * size.n *
                      (kAccumulatorBytes / 2) / target.memoryBytesPerCycle
                : 0;
  double memory = weights.memory * getMemoryCycles() + partialSums;
  double filling = weights.fills * fills /
                   (target.numCUs * speeds.cacheReads * kCacheWriteRate);
  cycles = blend(weights.memorySharing, {cycles, memory, filling});
  // The clock falls with the matrix units' load, to which padding adds.
  cycles += weights.power * tiles * size.countSteps(tileK) * step.multiply *
            waves / (target.numCUs * Target::kSimdsPerCU);
  if (!tiling.copies())
    cycles *= 1 + kLoopCopyCost * (tiling.prefetch - 1);
  if (parts > 1)
    cycles = cycles + weights.launch * speeds.launch + partialSums +
             parts * speeds.memoryLatency / kPartsInFlight;

  double rounds = std::ceil(perCU / workgroupsPerCU);
  const std::pair<double, StringRef> loads[] = {
      {steps * std::max(perCU * work * waves / Target::kSimdsPerCU,
                        rounds * std::max(simd, wave)),
       "arithmetic"},
      {perCU * steps * shared, "shared memory"},
      {std::max(perCU * steps * cache, filling), "L2 bandwidth"},
      {rounds * steps * latency / tiling.prefetch, "load latency"},
      {rounds * stores * (start + end), "prologue and epilogue"},
      {memory, "memory bandwidth"}};
  return {cycles, llvm::max_element(loads)->second};
}
