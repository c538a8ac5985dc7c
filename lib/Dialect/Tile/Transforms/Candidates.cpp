//===- Candidates.cpp - Schedules for users' kernels ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::Candidate;
using kernel::Schedule;

Search::Search(const Dataflow &dataflow, const Target &target,
               const Schedule &fixed, std::string &complaint)
    : dataflow(dataflow), target(target), fixed(fixed), complaint(complaint) {
  kernel::TilesOp op = dataflow.op;
  open = getOpenSizes(op.getSteps(), dataflow.body);
  groups = getGroupSizes(op.getSteps(), dataflow.body);
  dataflow.body.walk([&](Operation *inner) {
    for (Type type : llvm::make_filter_range(inner->getResultTypes(), isTile))
      if (!llvm::is_contained(shapes, getShape(type)))
        shapes.push_back(getShape(type));
  });
}

std::optional<Candidate> Search::evaluate(const Ranges &ranges,
                                          const Schedule &schedule) {
  auto keepFirst = [&](const Twine &reason) {
    if (complaint.empty())
      complaint = reason.str();
  };
  for (auto [rows, columns] : shapes) {
    if (int64_t(ranges.resolve(rows)) * ranges.resolve(columns) <= kMaxElements)
      continue;
    keepFirst("a tile may have at most " + Twine(kMaxElements) + " elements");
    return std::nullopt;
  }
  auto layouts = LayoutAssignment::get(ranges, schedule, target, keepFirst);
  return layouts ? std::optional(estimate(*layouts, schedule)) : std::nullopt;
}

SmallVector<Sizes> Search::listSizes() const {
  // No schedule gives a lane so much of a tile that it would need more.
  constexpr int64_t kMostElements = 1 << 15;
  if (!fixed.tile.empty())
    return {fixed.tile};
  bool multiplies = !dataflow.mmas.empty();
  int least = multiplies ? 16 : 1;
  int most = !multiplies                  ? kernel::kMaxSimtTile
             : dataflow.takesAnyAddress() ? 32
                                          : kernel::kMaxChosenTile;
  SmallVector<Sizes> all = {Sizes(3, 1)};
  for (char letter : open) {
    SmallVector<Sizes> longer;
    for (Sizes sizes : all) {
      for (int size = least; size <= most; size *= 2) {
        size_t side = kSizeLetters.find(letter);
        sizes[side] = std::gcd(size, groups[side]);
        if (size != least && sizes[side] != size)
          break;
        Ranges ranges(dataflow, sizes);
        if (size == least || llvm::all_of(shapes, [&](Shape shape) {
              return (shape[0].letter != letter && shape[1].letter != letter) ||
                     int64_t(ranges.resolve(shape[0])) *
                             ranges.resolve(shape[1]) <=
                         kMostElements;
            }))
          longer.push_back(sizes);
      }
    }
    all = std::move(longer);
  }
  return all;
}

SmallVector<Schedule> Search::listPipelines(Schedule schedule,
                                            bool takesAll) const {
  using enum CopyKind;
  if (dataflow.mmas.empty())
    return {schedule};
  bool mayInterleave = llvm::any_of(dataflow.mmas, [&](const Mma &mma) {
    return dataflow.onlyAccumulates(mma.op->getParentOp());
  });
  SmallVector<std::pair<CopyKind, int>> ways = {{Registers, 1}};
  if (!dataflow.takesAnyAddress()) {
    bool hasEngine =
        target.has(Feature::Tma | Feature::TensorDma) &&
        (target.countEngineLoaders() == 0 || dataflow.allowsProducers);
    if (hasEngine)
      ways.emplace_back(Engine, 2);
    if (takesAll && mayInterleave)
      ways.emplace_back(Registers, 2);
    if (takesAll && target.has(Feature::AsyncCopy | Feature::DirectToLds))
      ways.append({{Direct, 2}, {Direct, 3}});
    if (takesAll && hasEngine)
      ways.append({{Engine, 3}, {Engine, 4}});
  }
  SmallVector<Schedule> schedules;
  for (auto [copy, buffers] : ways) {
    schedule.copy = fixed.copy.value_or(copy);
    bool copies = schedule.copy != Registers;
    schedule.loaders = fixed.loaders.value_or(
        schedule.copy == Engine ? target.countEngineLoaders() : 0);
    schedule.buffers =
        fixed.buffers.value_or(!copies          ? buffers
                               : fixed.prefetch ? *fixed.prefetch + 1
                                                : std::max(buffers, 2));
    if (!fixed.overlap)
      schedule.overlap =
          fixed.readAhead == true || (mayInterleave && schedule.loaders == 0 &&
                                      !dataflow.takesAnyAddress())
              ? OverlapKind::Interleave
              : OverlapKind::None;
    if (!llvm::is_contained(schedules, schedule))
      schedules.push_back(schedule);
    // One producer wave leaves room for more workgroups.
    if (schedule.loaders > 1 && !fixed.loaders)
      schedules.emplace_back(schedule).loaders = 1;
  }
  return schedules;
}

SmallVector<Schedule> Search::run(size_t limit) {
  // How many pairs of sizes and waves are tried with every pipeline.
  constexpr size_t kRefined = 6;
  SmallVector<wave::Point> waves = {{4, 1}, {8, 1}, {2, 1}, {1, 1}, {16, 1}};
  if (!dataflow.mmas.empty())
    waves.append({{2, 2}, {4, 2}, {2, 4}, {1, 4}, {4, 4}});
  if (!fixed.waves.empty())
    waves = {{fixed.waves[0], fixed.waves[1]}};

  SmallVector<Candidate, 0> found;
  auto tryPipelines = [&](const Ranges &ranges, const Schedule &shape,
                          bool takesAll) {
    for (const Schedule &schedule : listPipelines(shape, takesAll)) {
      if (takesAll &&
          llvm::is_contained(
              llvm::map_range(found, std::mem_fn(&Candidate::schedule)),
              schedule))
        continue;
      if (std::optional<Candidate> candidate = evaluate(ranges, schedule)) {
        candidate->number = found.size();
        found.push_back(std::move(*candidate));
      }
    }
  };
  for (const Sizes &sizes : listSizes()) {
    Ranges ranges(dataflow, sizes);
    Schedule shape = fixed;
    shape.tile = sizes;
    int64_t largest = 1;
    for (auto [rows, columns] : shapes)
      largest = std::max(largest, int64_t(ranges.resolve(rows)) *
                                      ranges.resolve(columns));
    for (wave::Point own : waves) {
      int64_t share = largest / (own[0] * own[1] * target.waveSize);
      auto isPadded = [&](const Mma &mma) {
        auto [rows, columns] = ranges.getShape(mma.op->getResult(0));
        return 16 * (own[0] - 1) >= rows || 16 * (own[1] - 1) >= columns;
      };
      // Where the sizes are ours, waves that would only pad, or have too little
      // or too much to do, are not worth a look.
      if (!open.empty() && fixed.tile.empty() && fixed.waves.empty() &&
          !found.empty() &&
          (share < 4 || share > (dataflow.mmas.empty() ? 32 : 128) ||
           llvm::any_of(dataflow.mmas, isPadded)))
        continue;
      shape.waves.assign(own.begin(), own.end());
      tryPipelines(ranges, shape, /*takesAll=*/false);
    }
  }
  llvm::sort(found);
  for (size_t i :
       llvm::seq(std::min(found.size(), std::max(kRefined, limit / 4))))
    tryPipelines(Ranges(dataflow, found[i].schedule.tile),
                 Schedule(found[i].schedule),
                 /*takesAll=*/true);
  llvm::sort(found);

  SmallVector<Schedule> best;
  for (Candidate &candidate : MutableArrayRef(found).take_front(limit))
    if (candidate.overshoot == found.front().overshoot)
      best.push_back(std::move(candidate.schedule));
  return best;
}

SmallVector<Schedule> tile::findSchedules(const Dataflow &dataflow,
                                          const Target &target,
                                          const Schedule &fixed, size_t limit,
                                          std::string &complaint) {
  if (dataflow.mmas.empty() &&
      (fixed.instruction || fixed.copy || fixed.prefetch || fixed.buffers ||
       fixed.transposingReads || fixed.readAhead)) {
    complaint = "a kernel without an MMA has no instruction, copies or buffers";
    return {};
  }
  Search search(dataflow, target, fixed, complaint);
  SmallVector<Schedule> found = search.runAsMatmul(limit);
  if (!found.empty())
    return found;
  // A matmul with too few workgroups gets its tile here, and then its pipeline.
  found = search.run(limit);
  for (Schedule &schedule : found) {
    Schedule shape = fixed;
    shape.tile = schedule.tile;
    shape.waves = schedule.waves;
    std::string ignored;
    for (const Schedule &better :
         Search(dataflow, target, shape, ignored).runAsMatmul(1))
      if (!llvm::is_contained(found, better))
        schedule = better;
  }
  return found;
}
