//===- MatmulCandidates.cpp - Schedules for kernels that are matmuls ------===//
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
  constexpr int64_t kLargeSide = 1 << 20;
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
  joint.cluster = {1, 1};
  // Only a producer wave can put what it has computed beside TMA's copies.
  if (!joint.copy && !target.has(Feature::Tma))
    for (const MmaOperand &operand : mma.operands)
      if (AccessOpInterface load = operand.load;
          load.getValue() != operand.tile ||
          (load.isIndexed() && target.has(Feature::DirectToLds)))
        joint.copy = CopyKind::Registers;

  kernel::ProblemSize size(spec, kLargeSide);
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
  // An axis of stacked groups has a spare tile for each, and one more.
  if (AffineExpr rows = launch.getAxes().getAxes()[0].extent;
      rows.isFunctionOfDim(0)) {
    AffineExpr zero = getAffineConstantExpr(0, rows.getContext());
    std::optional<int64_t> known =
        kernel::getConstant(rows.replaceDims({zero}));
    size.isStatic &= known.has_value();
    size.spreadRows(
        std::max<int64_t>(known.value_or(kLargeSide), 1),
        std::max(kernel::estimate(kernel::getCoefficient(rows, 0)) - 1, 1.0));
  }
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
            factor * std::gcd<int64_t>(
                         factor == 1 ? side : llvm::PowerOf2Ceil(side / factor),
                         groups[kSizeLetters.find(extent.letter)]);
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
    schedule.cluster = fixed.cluster;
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
