//===- Tiling.cpp - What follows from a schedule --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

#include "CK/Dialect/Kernel/IR/Peeling.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Kernel/Scheduling/TmaView.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;
using enum AxisKind;

static double countPrologueInstructions(Block &body, const Target &target) {
  // Two more take an element out of its word and put it into another.
  constexpr double kRepacking = 2, kPackedDequantization = 2.2;
  if (onlyRecodes(body))
    return countInstructions(body);
  if (auto match = Dequantization::match(body);
      match &&
      (match->scale.getType().isF16() || target.has(Feature::PackedBf16)))
    return kPackedDequantization;
  return (countInstructions(body) + kRepacking) / (runsInPairs(body) ? 2 : 1);
}

MatmulAccesses::Operand MatmulAccesses::Operand::get(const KernelSpec &spec,
                                                     int number,
                                                     const Target &target,
                                                     bool staysWithinK) {
  const Access &access = spec.operands[number];
  Block *prologue = spec.prologues[number].body;
  Operand operand;
  operand.isComputed = prologue != nullptr;
  operand.fastSide = spec.getFastSide(access);
  AxisKind kind = spec.getSides(access)[operand.fastSide];
  operand.loadWidth =
      spec.getAccessWidth(access, kind, kind == K && staysWithinK);
  operand.copyWidth = spec.getAccessWidth(access, kind);
  operand.suitsEngine =
      target.has(Feature::TensorDma)
          ? isMatrix(spec.axes, access.view, kind,
                     spec.getSides(access)[1 - operand.fastSide])
          : target.has(Feature::Tma) && !spec.isRagged(K) &&
                TmaView::get(spec, access);
  operand.tracksCoordinates =
      isBounded(access.view) || spec.getSide(access, K).parts.size() > 1;
  operand.storedBytes = access.getStoredBytes();
  operand.prologueInstructions =
      prologue ? countPrologueInstructions(*prologue, target) : 0;
  return operand;
}

MatmulAccesses::MatmulAccesses(const KernelSpec &spec, const Target &target) {
  // Without steps, the one tile that may cross the end of k is loaded before
  // the loop.
  for (auto [number, operand] : llvm::enumerate(operands)) {
    operand = Operand::get(spec, number, target, spec.getAxes(Step).empty());
    operand.mayBypass = operand.isComputed && operand.fastSide == 1 &&
                        operand.storedBytes <= 1 &&
                        operand.loadWidth * operand.storedBytes >= 4;
  }
  const Access &output = spec.getOutput();
  resultSide = spec.getFastSide(output);
  AxisKind along = resultSide ? N : M;
  resultRun = spec.getRunWidth(output, along);
  // Several outputs take turns in the same buffers.
  auto suitsEngine = [&](const Access &own) {
    return own.isBuffer() && own.getElementType() == output.getElementType() &&
           spec.getAccessWidth(own, along) * own.getElementBytes() ==
               Target::kAccessBytes &&
           isMatrix(spec.axes, own.view, along, resultSide ? M : N) &&
           TmaView::get(spec, own);
  };
  resultSuitsEngine = target.has(Feature::Tma) && !spec.outputs.empty() &&
                      !spec.isAtomic && !spec.hasGroups() &&
                      output.getElementBytes() <= 4 &&
                      llvm::all_of(spec.outputs, suitsEngine);

  std::optional<MmaConfig> mma;
  if (spec.hasPrologue())
    mma = MmaConfig::select(spec, target, Schedule());
  if (!mma || mma->scaling != MmaConfig::Scaling::Instruction)
    return;
  KernelSpec inBlocks = countInBlocks(spec, mma->instruction.getScaleBlock());
  for (auto [hasWords, prologue] :
       llvm::zip_equal(hasScaleWords, inBlocks.prologues))
    hasWords =
        inBlocks.getAccessWidth(prologue.inputs[0], K, /*inBounds=*/false) >= 4;
}

KernelSpec kernel::countInBlocks(const KernelSpec &matmul, int block) {
  KernelSpec inBlocks = matmul;
  SmallVector<unsigned> axes = matmul.getAxes(K);
  Axis &fastest = inBlocks.axes[axes.back()];
  fastest.extent = fastest.extent.floorDiv(block);
  if (fastest.extent == 1 && axes.size() > 1)
    fastest.kind = Batch;
  if (!inBlocks.schedule.tile.empty())
    inBlocks.schedule.tile[2] /= block;
  return inBlocks;
}

constexpr int kLongestRun = 8;

std::pair<int, int> SimtTiling::getFastSide(const KernelSpec &spec) {
  int fastSide =
      spec.opKind == OpKind::Matmul ? 1 : spec.getFastSide(spec.getOutput());
  int width = 1;
  AxisKind kind = fastSide ? N : M;
  for (const Access *access : spec.getAccesses())
    width = std::max(width, spec.opKind == OpKind::Map
                                ? spec.getRunWidth(*access, kind)
                                : spec.getAccessWidth(*access, kind));
  return {fastSide, width};
}

std::optional<Point> SimtTiling::getTransposedBlock(const KernelSpec &spec) {
  if (spec.hasAccumulator() || spec.hasFolds || spec.takesAnyAddress() ||
      !spec.getSide(spec.getOutput(), N).isContiguous)
    return std::nullopt;
  auto getRun = [&](const Access &access) {
    return std::min(Target::kAccessBytes / access.getElementBytes(),
                    kLongestRun);
  };
  for (const Access &input : spec.inputs)
    if (spec.getSide(input, M).isContiguous &&
        !spec.getSide(input, N).isBroadcast &&
        !spec.getSide(input, N).isContiguous && !input.isIota())
      // Where stores take single elements, neighbouring lanes should have them.
      return Point{getRun(input), spec.getRunWidth(spec.getOutput(), N) == 1
                                      ? 1
                                      : getRun(spec.getOutput())};
  return std::nullopt;
}

SimtTiling::SimtTiling(const KernelSpec &spec, const Target &target,
                       Point tile) {
  int width = 0;
  std::tie(fastSide, width) = getFastSide(spec);
  if (spec.isStencil()) {
    layout.fragment = std::gcd(tile[1], kLongestRun);
    layout.append(0, {Digit::Thread, tile[0], 1});
    layout.append(1, {Digit::Register, tile[1], 1});
    threads = llvm::alignTo(tile[0], target.waveSize);
    parts = 1;
    return;
  }
  // A wave's accesses then cover whole sectors on both sides.
  if (std::optional<Point> block = getTransposedBlock(spec)) {
    auto [rows, columns] = *block;
    int lanes = tile[1] / columns, others = tile[0] / rows;
    if (lanes * columns == tile[1] && others * rows == tile[0] &&
        lanes * others <= kMaxThreads) {
      layout.fragment = columns;
      layout.append(1, {Digit::Register, columns, 1});
      layout.append(1, {Digit::Thread, lanes, 1});
      layout.append(0, {Digit::Register, rows, columns});
      layout.append(0, {Digit::Thread, others, lanes});
      threads = llvm::alignTo(lanes * others, target.waveSize);
      parts = 1;
      return;
    }
  }
  width = std::gcd(width, tile[fastSide]);
  // A small tile is done sooner by many threads than by wide accesses.
  while (width > 2 && tile[0] * tile[1] <= kMaxThreads * width / 2)
    width /= 2;
  // As many threads as divide the tile.
  auto getSharers = [](int extent, int most) {
    while (extent % most != 0)
      --most;
    return most;
  };
  int lanes = getSharers(tile[fastSide] / width, kMaxThreads);
  layout = getBlockedLayout(
      tile, lanes * getSharers(tile[1 - fastSide], kMaxThreads / lanes),
      fastSide, width);
  threads = llvm::alignTo(layout.getThreadCount(), target.waveSize);

  int slowSide = 1 - fastSide;
  int share = getExtent(layout.sides[slowSide], Digit::Register);
  // Few sums of many parts are done sooner by more threads.
  bool isSparse = spec.opKind == OpKind::SumPartials &&
                  estimate(spec.getExtent(Batch)) *
                          estimate(spec.getExtent(M)) *
                          estimate(spec.getExtent(N)) <
                      2.0 * target.numCUs * kMaxThreads * kElementsPerThread;
  int kept = std::max((isSparse ? width : kElementsPerThread) * share /
                          layout.getRegisterCount(),
                      1);
  parts = share / std::gcd(share, kept);
  layout = layout.slice(slowSide, parts);
  // Loads have no mask along a side without axes, so further parts would read
  // what the first overwrites in place.
  if (spec.getExtent(slowSide ? N : M) == 1)
    parts = 1;
}

std::pair<int, int> ReductionTiling::getFastSide(const KernelSpec &spec) {
  if (spec.isPeeled)
    return {1, PeeledRows::getWidth(spec)};
  const Access &dominant = spec.getDominantAccess();
  int fastSide = spec.getFastSide(dominant);
  // Wider runs of bytes would leave few lanes a lot to merge.
  constexpr int kMostRows = 8;
  int width = spec.getAccessWidth(dominant, fastSide ? K : M);
  return {fastSide, fastSide ? width : std::min(width, kMostRows)};
}

SmallVector<unsigned> ReductionTiling::getStreamed(const KernelSpec &spec) {
  SmallVector<unsigned> streamed,
      rowAxes = spec.getAxes(spec.isPeeled ? Batch : M);
  for (auto [number, input] : llvm::enumerate(spec.inputs)) {
    auto variesAlong = std::bind_front(dependsOn, ArrayRef(input.view));
    if (spec.variesWithinSum(input) && !input.isIota() &&
        llvm::all_of(spec.getAxes(K), variesAlong) &&
        (rowAxes.empty() || llvm::any_of(rowAxes, variesAlong)))
      streamed.push_back(number);
  }
  return streamed;
}

SmallVector<unsigned>
ReductionTiling::getInterleavedAxes(const KernelSpec &spec) {
  const Access &dominant = spec.getDominantAccess();
  Side along = spec.getSide(dominant, K), across = spec.getSide(dominant, M);
  if (!along.isContiguous || along.parts.size() < 2 || across.parts.empty() ||
      across.parts.back().stride != along.parts.back().extent)
    return {};
  return llvm::filter_to_vector(spec.getAxes(K), [&](unsigned axis) {
    return axis > along.parts.end()[-2].axis;
  });
}

std::optional<Layout> ReductionTiling::getLayout(const KernelSpec &spec,
                                                 Point tile, int threads) {
  auto [fastSide, width] = getFastSide(spec);
  Point runs = {1, 1};
  runs[fastSide] = width;
  Point sharers = {tile[0] / runs[0], threads / std::max(tile[0] / runs[0], 1)};
  if (!llvm::all_of(sharers, llvm::isPowerOf2_32) ||
      sharers[0] * runs[0] != tile[0] || sharers[0] * sharers[1] != threads ||
      threads > Target::kMaxThreads || tile[1] % (sharers[1] * runs[1]) != 0 ||
      int64_t(tile[0]) * tile[1] > SimtTiling::kMaxElements)
    return std::nullopt;
  Layout layout;
  layout.fragment = width;
  layout.append(fastSide, {Digit::Register, width, 1});
  layout.append(fastSide, {Digit::Thread, sharers[fastSide], 1});
  layout.append(1 - fastSide,
                {Digit::Thread, sharers[1 - fastSide], sharers[fastSide]});
  layout.append(1, {Digit::Register, tile[1] / sharers[1] / runs[1], width});
  return layout;
}

Layout kernel::getCompactLayout(const KernelSpec &spec, const Access &access,
                                Layout layout) {
  for (auto [position, kind] : llvm::enumerate(spec.getSides(access))) {
    Side side = spec.getSide(access, kind);
    if (side.isBroadcast) {
      layout = layout.collapse(position);
      continue;
    }
    // One register serves a run, as where a scale is the same for a block of
    // weights.
    Side::Part last = side.parts.back();
    if (dependsOn(access.view, last.axis))
      continue;
    int64_t block = last.extent.getLargestKnownDivisor();
    Layout runs = layout.collapse(position, /*onlyRuns=*/true);
    // A matmul's tiles start at multiples of their extent.
    if (int extent = layout.getShape()[position];
        spec.opKind == OpKind::Matmul && !spec.hasGroups() &&
        block % extent == 0 &&
        (spec.schedule.tile.empty() ||
         spec.schedule.tile[getTileIndex(kind)] % extent == 0))
      layout = layout.collapse(position);
    else if (block % (layout.getRegisterCount() / runs.getRegisterCount()) == 0)
      layout = runs;
  }
  return layout;
}

Int kernel::getStreamShare(Int tiles, Int steps, Int numCUs) {
  return max(ceilDiv(tiles * steps, numCUs), 1);
}

Int kernel::getStreamParts(Int steps, Int share) {
  return ceilDiv(max(steps, 1) - 1, share) + 1;
}
