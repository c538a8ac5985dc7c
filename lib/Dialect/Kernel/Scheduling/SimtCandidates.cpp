//===- SimtCandidates.cpp - The schedules of a SIMT kernel ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// The tile in which up to `threads` have `share` elements each.
static Point getTile(const KernelSpec &spec, const ProblemSize &size,
                     int threads, int share) {
  auto [fastSide, width] = SimtTiling::getFastSide(spec);
  std::array extents = {size.m, size.n};

  auto cover = [](double extent, int most) {
    return int(llvm::PowerOf2Ceil(std::min<double>(extent, most)));
  };
  if (std::optional<Point> block = SimtTiling::getTransposedBlock(spec);
      block && size.m >= (*block)[0] && size.n >= (*block)[1]) {
    int lanes = cover(std::ceil(size.n / (*block)[1]),
                      (*block)[1] == 1 ? 32 : SimtTiling::kTransposingLanes);
    return {cover(std::ceil(size.m / (*block)[0]), threads / lanes) *
                (*block)[0],
            lanes * (*block)[1]};
  }
  Point tile;
  AxisKind fast = fastSide ? AxisKind::N : AxisKind::M;
  bool isKnown = getConstant(spec.getExtent(fast)).has_value();
  if (spec.getAxes(fastSide ? AxisKind::M : AxisKind::N).empty()) {
    tile[fastSide] = cover(extents[fastSide], threads * share);
    tile[1 - fastSide] = 1;
    return tile;
  }
  // Whole rows waste no lane. Those of unknown length may be short.
  int lanes =
      isKnown ? std::min<double>(std::ceil(extents[fastSide] / width), 1 << 30)
              : 16;
  // Rows share a filter, so with one a cache line is long enough.
  constexpr int kLine = 8, kLongest = 64;
  int most = spec.opKind != OpKind::Matmul ? kLongest
             : lanes % kLine == 0          ? kLine
                                           : 3 * kLine;
  lanes = llvm::divideCeil(lanes, llvm::divideCeil(lanes, most));
  tile[fastSide] = lanes * width;
  int rows = threads / lanes;
  rows = std::min<double>(rows, extents[1 - fastSide]);
  tile[1 - fastSide] = rows * cover(std::ceil(extents[1 - fastSide] / rows),
                                    std::max(share / width, 1));
  return tile;
}

SmallVector<Candidate, 0> kernel::findSimtSchedules(const KernelSpec &spec,
                                                    const Target &target,
                                                    const Schedule &fixed,
                                                    const ProblemSize &size,
                                                    bool maySplit) {
  if (spec.isStencil()) {
    Schedule schedule = fixed;
    int most = SimtTiling::kMaxThreads / target.waveSize;
    int waves = std::clamp<double>(
        size.batch * size.m / target.waveSize / target.numCUs, 1, most);
    schedule.tile = {
        waves * target.waveSize,
        int(std::min<double>(size.n, SimtTiling::kElementsPerThread)), 1};
    schedule.waves = {waves, 1};
    schedule.splitK = 1;
    return {{schedule, 1, 0}};
  }
  // A step here is a single load, so parts must be far longer to pay.
  constexpr int kMinSteps = 64;
  // The registers that a lane's loads may be on their way to, and how many
  // steps that are not the whole sum repay their code.
  constexpr int kMaxWords = 112, kMaxSteps = 49, kMaxPartial = 9;
  int width = SimtTiling::getFastSide(spec).second;
  SmallVector<Candidate, 0> candidates;
  // The elements of a tile fall by halves: first a thread's, and then the
  // threads.
  constexpr int kMinThreads = 64;
  int mostShare = std::min(4 * width, SimtTiling::kElementsPerThread);
  for (int elements = SimtTiling::kMaxThreads * mostShare;
       elements >= kMinThreads * width; elements /= 2) {
    int threads = std::min(elements / width, SimtTiling::kMaxThreads),
        share = elements / threads;
    Point tile = getTile(spec, size, threads, share);
    SimtTiling tiling(spec, target, tile);
    double tiles = size.countTiles(tile[0], tile[1]);
    Schedule schedule = fixed;
    schedule.tile = {tile[0], tile[1], 1};
    schedule.waves = {tiling.threads / target.waveSize, 1};
    schedule.splitK = fixed.splitK.value_or(1);
    if (maySplit && 2 * tiles <= target.numCUs)
      schedule.splitK = std::clamp<double>(
          std::min(2 * target.numCUs / tiles, size.steps / kMinSteps), 1,
          kMaxSplits);

    // The most steps at a time that leave no remainder.
    int words = 0;
    for (const Access &operand : spec.operands) {
      Layout layout = spec.getSide(operand, AxisKind::M).isBroadcast
                          ? tiling.layout.broadcast(0)
                          : tiling.layout;
      words += layout.getRegisterCount() / layout.fragment *
               llvm::divideCeil(layout.fragment * operand.getElementBytes(), 4);
    }
    words *=
        1 + spec.prologues[0].inputs.size() + spec.prologues[1].inputs.size();
    std::optional<int64_t> steps = getConstant(spec.getExtent(AxisKind::Step));
    int prefetch = words == 0 || spec.takesAnyAddress()
                       ? 1
                       : std::clamp(kMaxWords / words, 1, kMaxSteps);
    if (steps > prefetch)
      prefetch = std::min(prefetch, kMaxPartial);
    if (!steps || schedule.splitK > 1)
      prefetch = std::min(prefetch, 4);
    else
      while (std::max<int64_t>(*steps, 1) % prefetch != 0)
        --prefetch;
    schedule.prefetch = fixed.prefetch.value_or(prefetch);

    // Larger shares spare addresses and loads, once every CU has enough to
    // do.
    double rounds = tiles * *schedule.splitK / target.numCUs;
    candidates.push_back(
        {schedule, 1,
         std::max(rounds, 3.0) * (elements + kMinThreads * width / 2.0),
         candidates.size()});
  }
  llvm::sort(candidates);
  return candidates;
}
