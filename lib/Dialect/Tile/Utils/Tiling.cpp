//===- Tiling.cpp - What follows from a schedule --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Tiling.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Utils/EngineView.h"
#include "CK/Dialect/Tile/Utils/Peeling.h"
#include "CK/Dialect/Tile/Utils/ScalarCost.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

/// Whether the four waves of a group lie along the output's fast side. That
/// costs wide stores, but a skinny product would not fill them otherwise.
static bool turnsGroups(const Contraction &contraction,
                        const Schedule &schedule, int fastSide) {
  constexpr int kGroup = 4, kSkinny = 32;
  if (!schedule.waves.empty())
    return schedule.waves[1 - fastSide] % kGroup != 0 &&
           schedule.waves[fastSide] % kGroup == 0;
  if (!schedule.tile.empty())
    return schedule.tile[1 - fastSide] <= kSkinny;
  return getConstant(contraction.getExtent(fastSide ? M : N))
             .value_or(INT64_MAX) <= kSkinny;
}

/// Whether `prologue` is its element times one f8E8M0FNU, in a type that keeps
/// the product exact.
static bool onlyScales(const Prologue &prologue) {
  if (prologue.inputs.size() != 1 ||
      !isa<Float8E8M0FNUType>(prologue.inputs[0].getElementType()))
    return false;
  Block &body = *prologue.body;
  Value product = body.getTerminator()->getOperand(0);
  if (auto narrowed = product.getDefiningOp<arith::TruncFOp>();
      narrowed && product.getType().isBF16())
    product = narrowed.getIn();
  auto widened = [&](int number) {
    return m_Op<arith::ExtFOp>(matchers::m_Val(body.getArgument(number)));
  };
  return product.getType().isF32() &&
         (matchPattern(product, m_Op<arith::MulFOp>(widened(0), widened(1))) ||
          matchPattern(product, m_Op<arith::MulFOp>(widened(1), widened(0))));
}

/// The instruction that applies the block scales of both factors, if any does.
static std::optional<Multiplier> selectScaled(const Contraction &contraction,
                                              const Target &target,
                                              const Schedule &schedule) {
  if (contraction.isDirect() || contraction.hasGroups() ||
      !llvm::all_of(contraction.prologues, onlyScales))
    return std::nullopt;
  int fastSide = contraction.getFastSide(contraction.getOutput());
  // Shared memory holds whole bytes.
  auto getType = [&](int factor) {
    Type type = contraction.factors[factor].getElementType();
    return isa<Float4E2M1FNType>(type)
               ? Float8E4M3FNType::get(contraction.context)
               : type;
  };
  std::optional<Instruction> instruction = selectInstruction(
      target, getType(fastSide), getType(1 - fastSide), contraction.sumType,
      schedule.instruction, schedule.tile.empty() ? 0 : schedule.tile[2]);
  if (!instruction || instruction->scaleBlock == 0)
    return std::nullopt;
  unsigned fastest = contraction.getAxes(K).back();
  if (!contraction.axes[fastest].extent.isMultipleOf(instruction->scaleBlock))
    return std::nullopt;
  // Padding would meet a scale, which may be NaN.
  for (auto [factor, prologue] :
       llvm::zip(contraction.factors, contraction.prologues))
    if (isBounded(factor.view) || dependsOn(prologue.inputs[0].view, fastest))
      return std::nullopt;
  return Multiplier{*instruction, fastSide, {}, /*isScaled=*/true};
}

std::optional<Multiplier> Multiplier::select(const Contraction &contraction,
                                             const Target &target,
                                             const Schedule &schedule) {
  if (std::optional<Multiplier> scaled =
          selectScaled(contraction, target, schedule))
    return scaled;
  auto selectWith = [&](bool flips,
                        bool readsShared) -> std::optional<Multiplier> {
    int fastSide = contraction.getFastSide(contraction.getOutput());
    if (readsShared &&
        contraction.firstFactor == Contraction::Place::Streamed &&
        turnsGroups(contraction, schedule, fastSide))
      fastSide = 1 - fastSide;
    std::array<Type, 2> types;
    std::array<bool, 2> isFlipped;
    for (auto [factor, type] : llvm::enumerate(contraction.computeTypes)) {
      isFlipped[factor] = flips && type.isUnsignedInteger();
      types[factor] =
          isFlipped[factor] ? IntegerType::get(contraction.context, 8) : type;
    }
    std::optional<Instruction> instruction = selectInstruction(
        target, types[fastSide], types[1 - fastSide], contraction.sumType,
        schedule.instruction, schedule.tile.empty() ? 0 : schedule.tile[2],
        readsShared);
    if (!instruction)
      return std::nullopt;
    return Multiplier{*instruction, fastSide, isFlipped};
  };
  if (schedule.loaders > 0 && schedule.copy > CopyKind::Registers)
    if (auto shared = selectWith(/*flips=*/false, /*readsShared=*/true))
      return shared;

  // Flipping costs corrections, so it must gain a faster instruction.
  auto plain = selectWith(/*flips=*/false, /*readsShared=*/false);
  if (!contraction.sumType.isInteger())
    return plain;
  auto flipped = selectWith(/*flips=*/true, /*readsShared=*/false);
  bool gains = flipped && (!plain || flipped->instruction.getRate() >
                                         plain->instruction.getRate());
  return gains ? flipped : plain;
}

Type Multiplier::getHeldType(int factor) const {
  Type type = getOperandType(factor);
  return type.isTF32() ? Float32Type::get(type.getContext())
                       : getSignlessType(type);
}

ProductAccesses::ProductAccesses(const Contraction &contraction,
                                 const Target &target) {
  // Without steps, the one tile that may cross the end of k is loaded before
  // the loop.
  bool loopStaysWithinK = contraction.getAxes(Step).empty();
  for (auto [factor, access, prologue] :
       llvm::zip_equal(factors, contraction.factors, contraction.prologues)) {
    factor.fastSide = contraction.getFastSide(access);
    AxisKind kind = contraction.getSides(access)[factor.fastSide];
    factor.loadWidth =
        contraction.getAccessWidth(access, kind, kind == K && loopStaysWithinK);
    factor.copyWidth = contraction.getAccessWidth(access, kind);
    factor.suitsEngine = target.has(Feature::CopyEngine) &&
                         !contraction.isRagged(K) &&
                         EngineView::get(contraction, access);
    factor.tracksCoordinates = isBounded(access.view) ||
                               contraction.getSide(access, K).parts.size() > 1;
    factor.storedBytes = plan::isNibble(access.getElementType())
                             ? 0.5
                             : access.getElementBytes();
    // Two more take an element out of its word and put it into another.
    factor.prologueInstructions =
        prologue.body ? (countInstructions(*prologue.body) + 2) /
                            (runsInPairs(*prologue.body) ? 2 : 1)
                      : 0;
  }
  const Access &output = contraction.getOutput();
  storeWidth = contraction.getAccessWidth(
      output, contraction.getFastSide(output) ? N : M);
}

Occupancy::Occupancy(const ProductTiling &tiling, const Target &target) {
  const RegisterFile &file = target.registers;
  auto getWavesPerSimd = [&](int threads) {
    return int(
        llvm::divideCeil(threads / target.waveSize, Target::kSimdsPerUnit));
  };
  auto roundDown = [&](int count) {
    return std::min(count, file.ordinary) / file.granule * file.granule;
  };
  int waves = getWavesPerSimd(tiling.getAllThreads());
  int byMemory = std::max(target.shared.bytesPerUnit / tiling.sharedBytes, 1);

  // Whole groups of waves can trade registers.
  if (tiling.multiplier.instruction.readsShared() &&
      tiling.loaderThreads == Target::kSimdsPerUnit * target.waveSize) {
    needed = llvm::alignTo(tiling.sumRegisters + tiling.multiplyRegisters,
                           file.granule);
    kept = llvm::alignTo(tiling.loadRegisters, file.granule);
    int least = std::max(
        kept, getExtent(tiling.layouts.sum.sides[tiling.multiplier.fastSide],
                        Digit::Register) *
                      2 +
                  ProductTiling::kBesideSharedInstruction);
    for (workgroups = std::min(byMemory, 4);; --workgroups) {
      initial = roundDown(file.perSimd / workgroups / waves);
      available =
          std::max(initial, roundDown((initial * waves - kept) / (waves - 1)));
      if ((needed <= available && least <= initial) || workgroups == 1)
        break;
    }
    if (least > initial)
      available = initial;
    if (available == initial)
      kept = 0;
    return;
  }

  int other = tiling.multiplyRegisters;
  int sums = tiling.sumRegisters;
  if (tiling.loaderThreads == 0)
    other += tiling.loadRegisters;
  int ordinary = tiling.usesAccumulators ? other : other + sums;
  if (tiling.loaderThreads != 0)
    ordinary = std::max(ordinary, tiling.loadRegisters);
  int total = !tiling.usesAccumulators ? ordinary
              : file.isUnified         ? ordinary + sums
                                       : std::max(ordinary, sums);
  available = std::min(file.ordinary, file.perSimd / waves);
  needed = ordinary;
  if (tiling.usesAccumulators && file.isUnified)
    available = std::min(available, file.perSimd / waves - sums);
  int slots = std::min<int>(target.wavesPerSimd,
                            file.perSimd / llvm::alignTo(total, file.granule));
  int byRegisters =
      slots * Target::kSimdsPerUnit * target.waveSize / tiling.getAllThreads();
  workgroups = std::clamp(byRegisters, 1, byMemory);
  int room = file.perSimd /
             getWavesPerSimd(workgroups * tiling.getAllThreads()) /
             file.granule * file.granule;
  // Operands of wave32 come in long tuples, which leave gaps.
  int gaps = target.waveSize == 32 ? 24 : 0;
  spare = std::max(std::min(available - needed - gaps, room - total) / 2, 0);
  // Left to itself, ptxas may spill for more workgroups than the memory allows.
  if (tiling.multiplier.instruction.readsShared() ||
      (target.has(Feature::Ptx) && workgroups == byMemory &&
       room >= file.ordinary))
    initial = std::min(room, file.ordinary);
}

std::pair<int, int> DirectTiling::getFastSide(const Contraction &contraction) {
  int fastSide = contraction.factors.size() == 2
                     ? 1
                     : contraction.getFastSide(contraction.getOutput());
  int width = 1;
  for (const Access *access : contraction.getAccesses())
    width =
        std::max(width, contraction.getAccessWidth(*access, fastSide ? N : M));
  return {fastSide, width};
}

std::optional<Point>
DirectTiling::getTransposedBlock(const Contraction &contraction) {
  constexpr int kLongestRun = 8;
  if (!contraction.factors.empty() || contraction.hasFolds ||
      contraction.takesAnyAddress() ||
      !contraction.getSide(contraction.getOutput(), N).isContiguous)
    return std::nullopt;
  auto getRun = [&](const Access &access) {
    return std::min(Target::kAccessBytes / access.getElementBytes(),
                    kLongestRun);
  };
  for (const Access &input : contraction.inputs)
    if (contraction.getSide(input, M).isContiguous &&
        !contraction.getSide(input, N).isBroadcast &&
        !contraction.getSide(input, N).isContiguous && !input.isCounting())
      return Point{getRun(input), getRun(contraction.getOutput())};
  return std::nullopt;
}

DirectTiling::DirectTiling(const Contraction &contraction, const Target &target,
                           Point tile) {
  int width = 0;
  std::tie(fastSide, width) = getFastSide(contraction);
  // A wave's accesses then cover whole sectors on both sides.
  if (std::optional<Point> block = getTransposedBlock(contraction)) {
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
  int kept =
      std::max(kElementsPerThread * share / layout.getRegisterCount(), 1);
  parts = share / std::gcd(share, kept);
  layout = layout.slice(slowSide, parts);
}

std::pair<int, int>
ReductionTiling::getFastSide(const Contraction &contraction) {
  if (contraction.isPeeled)
    return {1, PeeledRows::getWidth(contraction)};
  const Access &leader = contraction.getLeader();
  int fastSide = contraction.getFastSide(leader);
  // Wider runs of bytes would leave few lanes a lot to merge.
  constexpr int kMostRows = 8;
  int width = contraction.getAccessWidth(leader, fastSide ? K : M);
  return {fastSide, fastSide ? width : std::min(width, kMostRows)};
}

SmallVector<unsigned>
ReductionTiling::getStreamed(const Contraction &contraction) {
  SmallVector<unsigned> streamed,
      rowAxes = contraction.getAxes(contraction.isPeeled ? Batch : M);
  for (auto [number, input] : llvm::enumerate(contraction.inputs)) {
    auto variesAlong = std::bind_front(dependsOn, ArrayRef(input.view));
    if (contraction.variesWithinSum(input) && !input.isCounting() &&
        llvm::all_of(contraction.getAxes(K), variesAlong) &&
        (rowAxes.empty() || llvm::any_of(rowAxes, variesAlong)))
      streamed.push_back(number);
  }
  return streamed;
}

SmallVector<unsigned>
ReductionTiling::getInterleavedAxes(const Contraction &contraction) {
  const Access &leader = contraction.getLeader();
  Side along = contraction.getSide(leader, K),
       across = contraction.getSide(leader, M);
  if (!along.isContiguous || along.parts.size() < 2 || across.parts.empty() ||
      across.parts.back().stride != along.parts.back().extent)
    return {};
  return llvm::filter_to_vector(contraction.getAxes(K), [&](unsigned axis) {
    return axis > along.parts.end()[-2].axis;
  });
}

std::optional<Layout> ReductionTiling::getLayout(const Contraction &contraction,
                                                 Point tile, int threads) {
  auto [fastSide, width] = getFastSide(contraction);
  Point runs = {1, 1};
  runs[fastSide] = width;
  Point sharers = {tile[0] / runs[0], threads / std::max(tile[0] / runs[0], 1)};
  if (!llvm::all_of(sharers, llvm::isPowerOf2_32) ||
      sharers[0] * runs[0] != tile[0] || sharers[0] * sharers[1] != threads ||
      threads > Target::kMaxThreads || tile[1] % (sharers[1] * runs[1]) != 0 ||
      int64_t(tile[0]) * tile[1] > DirectTiling::kMaxElements)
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

Layout tile::getCompactLayout(const Contraction &contraction,
                              const Access &access, Layout layout) {
  for (auto [position, kind] : llvm::enumerate(contraction.getSides(access))) {
    Side side = contraction.getSide(access, kind);
    if (side.isBroadcast) {
      layout = layout.collapse(position);
      continue;
    }
    // As a scale is the same for each block of weights.
    Side::Part last = side.parts.back();
    Layout runs = layout.collapse(position, /*onlyRuns=*/true);
    if (!dependsOn(access.view, last.axis) &&
        last.extent.getLargestKnownDivisor() %
                (layout.getRegisterCount() / runs.getRegisterCount()) ==
            0)
      layout = runs;
  }
  return layout;
}

Int tile::getStreamShare(Int tiles, Int steps, Int units) {
  return max(ceilDiv(tiles * steps, units), 1);
}

Int tile::getStreamParts(Int steps, Int share) {
  return ceilDiv(max(steps, 1) - 1, share) + 1;
}
