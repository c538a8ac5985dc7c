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
  // A chain's tiles may be too large for the registers at 256.
  auto getNext = [&](int size) {
    return size == 128 && isChained(dataflow) &&
                   groups == std::array<int64_t, 3>{}
               ? 192
               : int(llvm::NextPowerOf2(size));
  };
  SmallVector<Sizes> all = {Sizes(3, 1)};
  for (char letter : open) {
    SmallVector<Sizes> longer;
    for (Sizes sizes : all) {
      for (int size = least; size <= most; size = getNext(size)) {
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

bool tile::isChained(const Dataflow &dataflow) {
  return dataflow.mmas.size() > 1 &&
         llvm::none_of(dataflow.mmas, [&](const Mma &mma) {
           return dataflow.onlyAccumulates(mma.op->getParentOp());
         });
}

void Search::addChainedForms(SmallVectorImpl<Schedule> &schedules,
                             const Schedule &schedule, bool takesAll) const {
  using enum OverlapKind;
  // Larger instructions leave the vector ALU more turns to issue.
  if (!fixed.instruction &&
      target.has(Feature::Mfma2 | Feature::Mfma3 | Feature::Mfma4))
    schedules.emplace_back(schedule).instruction = InstructionKind::Matrix32x32;
  if (schedule.copy != CopyKind::Engine || !target.has(Feature::WarpgroupMma))
    return;
  bool mayOverlap = llvm::any_of(dataflow.mmas, [&](const Mma &mma) {
    return dataflow.getChainEnd(mma.op->getParentOp());
  });
  for (OverlapKind overlap : {PingPong, Interleave, None}) {
    if ((overlap != None && !mayOverlap) || (overlap == PingPong && !takesAll))
      continue;
    Schedule other = schedule;
    other.overlap = fixed.overlap.value_or(overlap);
    if (takesAll)
      schedules.push_back(other);
    other.grid = fixed.grid.value_or(GridKind::Persistent);
    schedules.push_back(other);
  }
}

/// wgmma takes any multiple of 16, which may fill the registers, or the last
/// step of a loop, better.
SmallVector<Schedule> Search::listResized(const Schedule &schedule) const {
  constexpr int kUnit = 16, kWarpgroupWaves = 4;
  char rows =
      getShape(dataflow.mmas.front().op->getResult(0).getType())[0].letter;
  SmallVector<Schedule> schedules;
  for (char letter : open) {
    size_t side = kSizeLetters.find(letter);
    int usual = schedule.tile[side], waves = schedule.waves[0];
    // Rows come with warpgroups of their own.
    int step = kUnit * (letter == rows ? kWarpgroupWaves : 1);
    for (int size = llvm::alignTo(usual / 2 + 1, step); size < 2 * usual;
         size += step) {
      Schedule other = schedule;
      other.tile[side] = size;
      if (letter == rows && fixed.waves.empty())
        other.waves[0] = llvm::alignTo(waves * size / usual, kWarpgroupWaves);
      if (size != usual && groups[side] % size == 0)
        schedules.push_back(other);
    }
  }
  return schedules;
}

SmallVector<Schedule> Search::listPipelines(Schedule schedule,
                                            bool takesAll) const {
  using enum CopyKind;
  if (dataflow.mmas.empty())
    return {schedule};
  bool mayInterleave = llvm::any_of(dataflow.mmas, [&](const Mma &mma) {
    return dataflow.onlyAccumulates(mma.op->getParentOp());
  });
  bool chains = isChained(dataflow);
  SmallVector<std::pair<CopyKind, int>> ways = {{Registers, 1}};
  if (!dataflow.takesAnyAddress()) {
    bool hasEngine =
        target.has(Feature::Tma | Feature::TensorDma) &&
        (target.countEngineLoaders() == 0 || dataflow.allowsProducers);
    // The first way's complaint is the one that the user sees.
    if (hasEngine)
      ways.insert(fixed.overlap && chains ? ways.begin() : ways.end(),
                  {Engine, 2});
    if (takesAll && (mayInterleave || chains))
      ways.emplace_back(Registers, 2);
    if (takesAll && target.has(Feature::AsyncCopy | Feature::DirectToLds))
      ways.append({{Direct, 2}, {Direct, 3}});
    if (takesAll && hasEngine)
      ways.append({{Engine, 3}, {Engine, 4}});
  }
  SmallVector<Schedule> schedules;
  schedule.grid = fixed.grid;
  schedule.instruction = fixed.instruction;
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
    if (schedule.loaders > 1 && !fixed.loaders && (takesAll || !chains))
      schedules.emplace_back(schedule).loaders = 1;
    if (chains && !dataflow.takesAnyAddress())
      addChainedForms(schedules, schedule, takesAll);
  }
  return schedules;
}

SmallVector<Schedule> Search::run(size_t limit) {
  // How many pairs of sizes and waves are tried with every pipeline.
  constexpr size_t kRefined = 6;
  SmallVector<wave::Point> waves = {{4, 1}, {8, 1}, {2, 1}, {1, 1}, {16, 1}};
  if (!dataflow.mmas.empty())
    waves.append({{2, 2}, {4, 2}, {2, 4}, {1, 4}, {4, 4}});
  if (isChained(dataflow))
    waves.push_back({8, 2});
  if (!fixed.waves.empty())
    waves = {{fixed.waves[0], fixed.waves[1]}};

  SmallVector<Candidate, 0> found;
  auto tryPipelines = [&](const Ranges &ranges, const Schedule &shape,
                          bool takesAll) {
    for (const Schedule &schedule : listPipelines(shape, takesAll)) {
      if (llvm::is_contained(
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
           llvm::any_of(ArrayRef(dataflow.mmas).take_front(), isPadded)))
        continue;
      shape.waves.assign(own.begin(), own.end());
      tryPipelines(ranges, shape, /*takesAll=*/false);
    }
  }
  llvm::sort(found);
  constexpr size_t kResized = 3;
  if (fixed.tile.empty() && isChained(dataflow) &&
      target.has(Feature::WarpgroupMma) && !dataflow.takesAnyAddress())
    for (size_t i : llvm::seq(std::min(found.size(), kResized)))
      for (const Schedule &shape : listResized(found[i].schedule))
        tryPipelines(Ranges(dataflow, shape.tile), shape, /*takesAll=*/false);
  llvm::sort(found);
  SmallVector<Schedule> refined;
  for (const Schedule &schedule :
       llvm::map_range(found, std::mem_fn(&Candidate::schedule)))
    if (refined.size() < std::max(kRefined, limit / 4) &&
        llvm::none_of(refined, [&](const Schedule &other) {
          return other.tile == schedule.tile && other.waves == schedule.waves;
        }))
      refined.push_back(schedule);
  for (const Schedule &shape : refined)
    tryPipelines(Ranges(dataflow, shape.tile), shape, /*takesAll=*/true);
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
