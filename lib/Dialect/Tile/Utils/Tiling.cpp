//===- Tiling.cpp - What follows from a schedule --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Tiling.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

static int getBytes(Type type) { return plan::getStorageBits(type) / 8; }

static int getWidest(const Access &access) {
  return Target::kAccessBytes / access.getElementBytes();
}

std::optional<Multiplier>
Multiplier::select(const Contraction &contraction, const Target &target,
                   std::optional<InstructionKind> kind, int tileK) {
  int fastSide = contraction.getFastSide(contraction.output);
  auto selectWith = [&](bool flips) -> std::optional<Multiplier> {
    std::array<Type, 2> types;
    std::array<bool, 2> isFlipped;
    for (auto [factor, type] : llvm::enumerate(contraction.computeTypes)) {
      isFlipped[factor] = flips && type.isUnsignedInteger();
      types[factor] =
          isFlipped[factor] ? IntegerType::get(contraction.context, 8) : type;
    }
    std::optional<Instruction> instruction =
        selectInstruction(target, types[fastSide], types[1 - fastSide],
                          contraction.sumType, kind, tileK);
    if (!instruction)
      return std::nullopt;
    return Multiplier{*instruction, fastSide, isFlipped};
  };

  // Flipping costs corrections, so it must gain a faster instruction.
  std::optional<Multiplier> plain = selectWith(false);
  if (!contraction.sumType.isInteger())
    return plain;
  std::optional<Multiplier> flipped = selectWith(true);
  bool gains = flipped && (!plain || flipped->instruction.getRate() >
                                         plain->instruction.getRate());
  return gains ? flipped : plain;
}

AccessWidths::AccessWidths(const Contraction &contraction) {
  // Without steps, the one tile that may cross the end of k is loaded before
  // the loop.
  bool loopStaysWithinK = contraction.getAxes(Step).empty();
  for (auto [i, factor] : llvm::enumerate(contraction.factors)) {
    fastSides[i] = contraction.getFastSide(factor);
    AxisKind kind = contraction.getSides(factor)[fastSides[i]];
    loads[i] =
        contraction.getSide(factor, kind)
            .getAccessWidth(getWidest(factor), kind == K && loopStaysWithinK);
  }
  const Access &output = contraction.output;
  store = contraction.getSide(output, contraction.getFastSide(output) ? N : M)
              .getAccessWidth(getWidest(output), /*inBounds=*/false);
}

static Layout getLoadLayout(Point shape, int threads, int fastSide, int width,
                            int operandBytes) {
  width = std::gcd(width, shape[fastSide]);
  if (fastSide == 1)
    return getBlockedLayout(shape, threads, fastSide, width);
  // Threads transpose what they load. Narrower loads leave each with more of k,
  // until it can write whole words.
  while (true) {
    Layout layout =
        getBlockedLayout(shape, threads, fastSide, width, /*isDeep=*/true);
    if (width * operandBytes <= 4 || layout.getRun(1) * operandBytes >= 4)
      return layout;
    width /= 2;
  }
}

static int getWords(const Layout &layout, int elementBytes) {
  return layout.getRegisterCount() / layout.fragment *
         llvm::divideCeil(layout.fragment * elementBytes, 4);
}

/// Adds up shared memory and registers.
static void countResources(ProductTiling &tiling,
                           const Contraction &contraction) {
  // Thread ids, addresses in shared memory and temporaries.
  constexpr int kOverhead = 20;
  const Multiplier &multiplier = tiling.multiplier;
  int sumBytes = getBytes(contraction.sumType);
  tiling.sumRegisters = getWords(tiling.layouts.sum, sumBytes);
  tiling.otherRegisters = kOverhead;
  for (auto [i, factor] : llvm::enumerate(contraction.factors)) {
    int operandBytes = getBytes(multiplier.getOperandType(i));
    tiling.sharedBytes += tiling.tile[i] * tiling.tile[2] * operandBytes;
    if (!contraction.zeroPoints.empty() || multiplier.isFlipped[1 - i])
      tiling.sumRegisters +=
          getWords(tiling.layouts.sum.broadcast(1 - i), sumBytes);

    const Layout &load = tiling.loads[i];
    int loaded = getWords(load, factor.getElementBytes());
    int perAccess = contraction.isFar ? 3 : 1;
    if (isBounded(factor.view) ||
        contraction.getSide(factor, K).parts.size() > 1)
      perAccess += 2;
    bool isRearranged = load.getRun(0) > 1 ||
                        factor.getElementType() != multiplier.getOperandType(i);
    tiling.otherRegisters +=
        loaded + perAccess * load.getRegisterCount() / load.fragment +
        (isRearranged ? std::min(loaded, 8) : 0) +
        getWords(tiling.layouts.operands[i], operandBytes);
  }
}

std::optional<ProductTiling>
ProductTiling::get(const Contraction &contraction, const Target &target,
                   const Multiplier &multiplier, const AccessWidths &widths,
                   std::array<int, 3> tile, Point waves, Complaint complain) {
  auto fail = [&](const char *format, auto... values) {
    if (complain)
      complain(llvm::formatv(format, values...));
    return std::nullopt;
  };
  const Instruction &instruction = multiplier.instruction;
  int64_t threads = int64_t(waves[0]) * waves[1] * target.waveSize;
  if (threads > Target::kMaxThreads)
    return fail("{} by {} waves are {} threads, but a workgroup has at most {}",
                waves[0], waves[1], threads, Target::kMaxThreads);
  int64_t sharedBytes = 0;
  for (int side : {0, 1}) {
    if (tile[side] % (waves[side] * multiplier.getExtent(side)) != 0)
      return fail(
          "the tile's {} of {} must be a multiple of {} waves times the "
          "{} that {} covers",
          "mn"[side], tile[side], waves[side], multiplier.getExtent(side),
          instruction.name);
    sharedBytes += int64_t(tile[side]) * tile[2] *
                   getBytes(multiplier.getOperandType(side));
  }
  if (sharedBytes > target.shared.bytesPerWorkgroup)
    return fail("it needs {} bytes of LDS, but {} has {}", sharedBytes,
                target.name, target.shared.bytesPerWorkgroup);

  const RegisterFile &file = target.registers;
  int wavesPerSimd =
      llvm::divideCeil(waves[0] * waves[1], Target::kSimdsPerUnit);
  int available =
      std::min(file.perSimd / wavesPerSimd, file.ordinary + file.accumulation);
  int64_t sumWords =
      int64_t(tile[0]) * tile[1] * getBytes(contraction.sumType) / 4 / threads;
  int sumLimit = std::min(available, file.ordinary);
  if (sumWords > sumLimit)
    return fail("its sums take {} registers in each of {} threads, but {} has "
                "{} for them",
                sumWords, threads, target.name, sumLimit);

  // A slice is as deep as one widest read of each lane.
  int laneBytes = instruction.getOperandItems() * getBytes(instruction.aType);
  int sliceDepth = instruction.getDepth() *
                   std::gcd(std::max(Target::kAccessBytes / laneBytes, 1),
                            tile[2] / instruction.getDepth());
  ProductTiling tiling = {multiplier,
                          tile,
                          int(threads),
                          sliceDepth,
                          {instruction,
                           target.waveSize,
                           {tile[0], tile[1]},
                           waves,
                           sliceDepth,
                           multiplier.fastSide,
                           widths.store},
                          {}};
  for (int i : {0, 1})
    tiling.loads[i] =
        getLoadLayout({tile[i], tile[2]}, threads, widths.fastSides[i],
                      widths.loads[i], getBytes(multiplier.getOperandType(i)));
  countResources(tiling, contraction);
  tiling.usesAccumulators =
      instruction.getKind() == InstructionKind::Matrix &&
      (!file.isUnified ||
       (available > file.ordinary &&
        tiling.sumRegisters + tiling.otherRegisters > file.ordinary));
  return tiling;
}

std::pair<int, int> DirectTiling::getFastSide(const Contraction &contraction) {
  int fastSide = contraction.factors.size() == 2
                     ? 1
                     : contraction.getFastSide(contraction.output);
  int width = 1;
  for (const Access *access : contraction.getAccesses())
    width = std::max(width, contraction.getSide(*access, fastSide ? N : M)
                                .getAccessWidth(getWidest(*access), false));
  return {fastSide, width};
}

DirectTiling::DirectTiling(const Contraction &contraction, const Target &target,
                           Point tile) {
  int width = 0;
  std::tie(fastSide, width) = getFastSide(contraction);
  width = std::gcd(width, tile[fastSide]);
  layout = getBlockedLayout(tile, kMaxThreads, fastSide, width);
  threads = llvm::alignTo(layout.getThreadCount(), target.waveSize);

  int slowSide = 1 - fastSide;
  int share = getExtent(layout.sides[slowSide], Digit::Register);
  int kept =
      std::max(kElementsPerThread * share / layout.getRegisterCount(), 1);
  parts = share / std::gcd(share, kept);
  layout = layout.slice(slowSide, parts);
}
