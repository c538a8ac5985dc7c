//===- DirectCandidates.cpp - Schedules without k axes --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// The tile in which each thread has `share` elements.
static Point getTile(const Contraction &contraction, const ProblemSize &size,
                     int share) {
  auto [fastSide, width] = DirectTiling::getFastSide(contraction);
  std::array extents = {size.m, size.n};
  int threads = DirectTiling::kMaxThreads;
  auto cover = [](double extent, int most) {
    return int(llvm::PowerOf2Ceil(std::min<double>(extent, most)));
  };
  Point tile;
  AxisKind fast = fastSide ? AxisKind::N : AxisKind::M;
  bool isKnown = getConstant(contraction.getExtent(fast)).has_value();
  if (contraction.getAxes(fastSide ? AxisKind::M : AxisKind::N).empty()) {
    tile[fastSide] = cover(extents[fastSide], threads * share);
    tile[1 - fastSide] = 1;
    return tile;
  }
  // Whole rows waste no lane. Those of unknown length may be short.
  int lanes = isKnown ? std::ceil(extents[fastSide] / width) : 16;
  lanes = llvm::divideCeil(lanes, llvm::divideCeil(lanes, threads / 4));
  tile[fastSide] = lanes * width;
  int rows = std::min<double>(threads / lanes, extents[1 - fastSide]);
  tile[1 - fastSide] = rows * cover(std::ceil(extents[1 - fastSide] / rows),
                                    std::max(share / width, 1));
  return tile;
}

SmallVector<Candidate, 0>
tile::findDirectSchedules(const Contraction &contraction, const Target &target,
                          const Schedule &fixed, const ProblemSize &size,
                          bool maySplit) {
  // A step here is a single load, so parts must be far longer to pay.
  constexpr int kMinSteps = 64;
  // The loads that a lane may have in flight.
  constexpr int kMaxLoads = 28;
  int width = DirectTiling::getFastSide(contraction).second;
  SmallVector<Candidate, 0> candidates;
  for (int share = std::min(4 * width, DirectTiling::kElementsPerThread);
       share >= width; share /= 2) {
    Point tile = getTile(contraction, size, share);
    DirectTiling tiling(contraction, target, tile);
    double tiles = size.countTiles(tile[0], tile[1]);
    Schedule schedule = fixed;
    schedule.tile = {tile[0], tile[1], 1};
    schedule.waves = {tiling.threads / target.waveSize, 1};
    schedule.splitK = fixed.splitK.value_or(1);
    if (maySplit && 2 * tiles <= target.units)
      schedule.splitK = std::clamp<double>(
          std::min(2 * target.units / tiles, size.steps / kMinSteps), 1,
          kMaxSplits);

    // The most steps at a time that leave no remainder.
    int loads = 0;
    for (const Access &factor : contraction.factors)
      loads += contraction.getSide(factor, AxisKind::M).isBroadcast
                   ? 1
                   : share / width;
    std::optional<int64_t> steps =
        getConstant(contraction.getExtent(AxisKind::Step));
    int prefetch = loads == 0 || contraction.isFar || contraction.alignment == 1
                       ? 1
                       : std::clamp(kMaxLoads / loads, 1, 9);
    if (!steps || schedule.splitK > 1)
      prefetch = std::min(prefetch, 4);
    else
      while (*steps % prefetch != 0)
        --prefetch;
    schedule.prefetch = fixed.prefetch.value_or(prefetch);

    // Larger shares spare addresses and loads, once every unit has enough to
    // do.
    double rounds = tiles * *schedule.splitK / target.units;
    candidates.push_back(
        {schedule, 1, std::max(rounds, 4.0) * (share + width / 2.0)});
  }
  llvm::sort(candidates);
  return candidates;
}
