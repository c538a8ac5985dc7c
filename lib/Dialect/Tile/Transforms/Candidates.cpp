//===- Candidates.cpp - Schedules for users' kernels ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "mlir/IR/TypeUtilities.h"

#include <set>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;
using kernel::Candidate;
using kernel::KernelSpec;
using kernel::Schedule;
using Sizes = SmallVector<int, 3>;

namespace {
class Search {
public:
  Search(const Dataflow &dataflow, const Target &target, const Schedule &fixed,
         std::string &complaint);

  SmallVector<Schedule> runAsMatmul(size_t limit);
  SmallVector<Schedule> run(size_t limit);

private:
  /// How many MMAs stand side by side along m and n, if the kernel is a matmul.
  std::optional<std::array<int, 2>> matchMatmul() const;
  KernelSpec describeMatmul(const Ranges &ranges) const;
  SmallVector<Sizes> listSizes() const;
  /// `schedule` with each way to bring operands, or with just the plainest.
  SmallVector<Schedule> listPipelines(Schedule schedule, bool takesAll) const;
  std::optional<Candidate> evaluate(const Ranges &ranges, Schedule schedule);

  const Dataflow &dataflow;
  const Target &target;
  const Schedule &fixed;
  std::string &complaint;
  std::string open;
  /// What the open sizes must divide, or 0.
  std::array<int64_t, 3> groups;
  /// The distinct shapes of the kernel's tiles.
  SmallVector<Shape> shapes;
};
} // namespace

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
                                          Schedule schedule) {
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

//===----------------------------------------------------------------------===//
// Matmuls
//===----------------------------------------------------------------------===//

std::optional<std::array<int, 2>> Search::matchMatmul() const {
  if (dataflow.mmas.empty())
    return std::nullopt;
  const Mma &first = dataflow.mmas.front();
  MmaOp op = first.op;
  std::array<SetVector<Value>, 2> tiles;
  for (const Mma &mma : dataflow.mmas) {
    if (mma.op->getOperandTypes() != op->getOperandTypes())
      return std::nullopt;
    for (auto [operand, distinct] : llvm::zip_equal(mma.operands, tiles)) {
      if (!operand.load || operand.loop != op->getParentOp())
        return std::nullopt;
      distinct.insert(operand.tile);
    }
  }
  if (!dataflow.onlyAccumulates(op->getParentOp()) ||
      tiles[0].size() * tiles[1].size() != dataflow.mmas.size())
    return std::nullopt;
  return {{int(tiles[0].size()), int(tiles[1].size())}};
}

KernelSpec Search::describeMatmul(const Ranges &ranges) const {
  const Mma &mma = dataflow.mmas.front();
  MmaOp op = mma.op;
  kernel::TilesOp launch = dataflow.op;
  KernelSpec spec(op.getContext());
  spec.opKind = kernel::OpKind::Matmul;
  spec.accType = op.getType().getElementType();
  spec.alignment = dataflow.alignment;
  spec.has64BitOffsets = dataflow.has64BitOffsets;
  std::array<AffineExpr, 3> dims;
  scf::ForOp loop = mma.operands[0].loop;
  // A side that is no axis of the grid is as long as the loops around make it.
  int64_t repeats = std::ceil(ranges.countRuns(loop->getBlock()));
  for (int side : {0, 1})
    dims[side] = spec.addAxis(
        side ? AxisKind::N : AxisKind::M,
        dataflow.gridSides[side]
            ? launch.getAxes().getAxes()[*dataflow.gridSides[side]].extent
            : getAffineConstantExpr(ranges.getShape(op)[side] *
                                        std::exchange(repeats, 1),
                                    op.getContext()));
  IndexRange end = ranges.get(loop.getUpperBound());
  dims[2] = spec.addAxis(
      AxisKind::K, getAffineConstantExpr(std::max<int64_t>(end.typical, 1),
                                         op.getContext()));

  // The matmul has the strides and the widths of the kernel's own accesses.
  auto describe = [&](AccessOpInterface access, bool isTransposed,
                      std::array<AffineExpr, 2> sides) {
    Box box(ranges, access, isTransposed && !access.isIndexed());
    kernel::Access own = {
        box.getAccess().source, {}, box.getAccess().knownWidth};
    for (auto [side, origin] : llvm::enumerate(box.origin)) {
      AffineExpr stride = origin ? origin->stride
                          : box.columns.empty()
                              ? getAffineConstantExpr(0, op.getContext())
                              : box.columns.front().stride;
      own.view.push_back(
          {sides[side ^ (isTransposed && access.isIndexed())], {}, stride});
    }
    return own;
  };
  for (auto [number, operand] : llvm::enumerate(mma.operands)) {
    spec.computeTypes.push_back(getElementTypeOrSelf(operand.tile));
    spec.operands.push_back(describe(operand.load, operand.isLoadTransposed,
                                     {dims[number], dims[2]}));
  }
  if (auto store = dyn_cast_if_present<AccessOpInterface>(mma.user))
    spec.outputs = {describe(store, mma.isUserTransposed, {dims[0], dims[1]})};
  else
    spec.outputs = {
        {op, {{dims[1], {}, getAffineConstantExpr(1, op.getContext())}}}};
  return spec;
}

/// A kernel whose one loop only multiplies tiles gets the schedule of that
/// matmul. MMAs that share an operand count as one of their joint width.
SmallVector<Schedule> Search::runAsMatmul(size_t limit) {
  // Some of the matmul's schedules may not suit the rest of the kernel.
  constexpr size_t kSpare = 24;
  // What all chosen sizes are multiples of.
  constexpr int kUnit = 16;
  constexpr double kHarmlessOvershoot = 1.1;
  std::optional<std::array<int, 2>> counts = matchMatmul();
  if (!counts)
    return {};
  const Mma &mma = dataflow.mmas.front();
  MmaOp op = mma.op;
  std::array extents = {getShape(op.getType())[0], getShape(op.getType())[1],
                        getShape(op.getLhs().getType())[1]};
  std::array factors = {(*counts)[0], (*counts)[1], 1};
  Sizes given = fixed.tile;
  if (given.empty())
    for (int64_t group : groups)
      given.push_back(std::gcd(kUnit, group));
  Ranges ranges(dataflow, given);
  std::string letters;
  for (Extent extent : extents)
    if (extent.letter && fixed.tile.empty())
      letters += extent.letter;
  if (fixed.tile.empty() && !std::ranges::is_permutation(letters, open))
    return {};
  KernelSpec spec = describeMatmul(ranges);
  Schedule joint = fixed;
  joint.tile.clear();
  // Only a producer wave can put what it has computed beside TMA's copies.
  if (!joint.copy && !target.has(Feature::Tma))
    for (const MmaOperand &operand : mma.operands)
      if (AccessOpInterface load = operand.load;
          load.getValue() != operand.tile ||
          (load.isIndexed() && target.has(Feature::DirectToLds)))
        joint.copy = CopyKind::Registers;

  kernel::ProblemSize size(spec, /*dynamicSide=*/1 << 20);
  kernel::TilesOp launch = dataflow.op;
  for (auto [number, axis] : llvm::enumerate(launch.getAxes().getAxes()))
    if (!llvm::is_contained(dataflow.gridSides, number))
      size.batch *=
          std::ceil(double(kernel::getConstant(axis.extent).value_or(1)) /
                    ranges.getStep(number));
  size.m *= factors[0];
  size.n *= factors[1];
  size.resultBytes *= size.batch;
  for (int number : {0, 1})
    size.operandBytes[number] *= size.batch * factors[number];
  for (Operation &inner : dataflow.body)
    if (isElementwise(&inner) && isTile(inner.getResult(0).getType()))
      size.epilogueInstructions +=
          kernel::countInstructions(inner) / dataflow.mmas.size();

  auto rank = [&](size_t count) {
    std::string ignored;
    return kernel::findSchedules(spec, target, joint, size, /*maySplit=*/false,
                                 count, ignored);
  };
  // The nearest tile that the kernel's own sizes allow.
  auto allow = [&](Sizes tile) {
    for (auto [side, extent, factor] : llvm::zip_equal(tile, extents, factors))
      if (!extent.letter || !fixed.tile.empty())
        side = ranges.resolve(extent) * factor;
      else
        side =
            std::gcd(side, groups[kSizeLetters.find(extent.letter)] * factor);
    return tile;
  };
  SmallVector<Candidate, 0> ranked;
  llvm::SetVector<Sizes, SmallVector<Sizes>, std::set<Sizes>> others;
  if (letters.empty())
    others.insert(allow(Sizes(3)));
  else
    for (Candidate &candidate : rank(limit + kSpare))
      if (Sizes tile = allow(candidate.schedule.tile);
          tile != candidate.schedule.tile)
        others.insert(tile);
      else
        ranked.push_back(candidate);
  for (const Sizes &tile : others) {
    joint.tile = tile;
    ranked.append(rank(limit + kSpare / others.size()));
  }
  llvm::sort(ranked);

  SmallVector<Schedule> found;
  for (Candidate &candidate : ranked) {
    Schedule &schedule = candidate.schedule;
    Sizes sizes = fixed.tile.empty() ? Sizes(3, 1) : fixed.tile;
    bool isWhole = true;
    for (auto [i, extent] : llvm::enumerate(extents)) {
      if (extent.letter && fixed.tile.empty())
        sizes[kSizeLetters.find(extent.letter)] = schedule.tile[i] / factors[i];
      // Parts of other sizes would get a narrower swizzle than the whole.
      int part = schedule.tile[i] / factors[i];
      isWhole &= factors[i] == 1 || (part % (kUnit * schedule.waves[i]) == 0 &&
                                     part * factors[i] == schedule.tile[i] &&
                                     llvm::isPowerOf2_32(part));
    }
    schedule.tile = sizes;
    if (!isWhole || found.size() == limit ||
        llvm::is_contained(found, schedule))
      continue;
    Ranges own(dataflow, sizes);
    std::optional<Candidate> checked = evaluate(own, schedule);
    // The ranking took a loop's tiles for workgroups, and saw none of the tiles
    // that the loop carries.
    if (checked &&
        ((dataflow.gridSides[0] && dataflow.gridSides[1]) ||
         ((letters.empty() || own.countWorkgroups() >= target.numCUs) &&
          checked->overshoot <= kHarmlessOvershoot)))
      found.push_back(schedule);
  }
  return found;
}

//===----------------------------------------------------------------------===//
// Other kernels
//===----------------------------------------------------------------------===//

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
    if (target.has(Feature::Tma) && dataflow.allowsProducers)
      ways.emplace_back(Engine, 2);
    if (takesAll && mayInterleave)
      ways.emplace_back(Registers, 2);
    if (takesAll && target.has(Feature::CpAsync | Feature::DirectToLds))
      ways.append({{Direct, 2}, {Direct, 3}});
    if (takesAll && target.has(Feature::Tma) && dataflow.allowsProducers)
      ways.append({{Engine, 3}, {Engine, 4}});
  }
  SmallVector<Schedule> schedules;
  for (auto [copy, buffers] : ways) {
    schedule.copy = fixed.copy.value_or(copy);
    bool copies = schedule.copy != Registers;
    schedule.loaders = fixed.loaders.value_or(
        schedule.copy == Engine ? Target::kSimdsPerCU : 0);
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
    if (schedule.copy == Engine && !fixed.loaders)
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
