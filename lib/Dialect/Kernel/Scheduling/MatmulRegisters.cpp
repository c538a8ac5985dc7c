//===- MatmulRegisters.cpp - Registers and occupancy of a matmul ----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// The scales of operand `side` that a lane needs for its accumulators.
static int countScales(const KernelSpec &spec, int side, const Layout &acc) {
  Layout rows = acc.collapse(1 - side);
  return getCompactLayout(spec, spec.prologues[side].inputs[0],
                          side == 0 ? rows : rows.transpose())
      .getRegisterCount();
}

void MatmulTiling::countRegisters(const KernelSpec &spec, const Target &target,
                                  const MatmulAccesses &accesses) {
  const Instruction &instruction = mma.instruction;
  bool bypasses = paths[0].bypasses || paths[1].bypasses;
  int overhead = target.tuning.overheadRegisters;
  int accBytes = plan::getStorageBytes(spec.accType);
  accRegisters = layouts.acc.countWords(accBytes);
  int slice = 0, stepRegisters = 0;
  for (auto [i, path] : llvm::enumerate(paths)) {
    const Access &operand = spec.operands[i];
    if (!spec.zeroPoints.empty() || mma.isFlipped[1 - i])
      accRegisters += layouts.acc.broadcast(1 - i).countWords(accBytes);
    // ptxas makes the fragments of a deep slice as they are needed.
    constexpr int kOrderedRegisters = 2;
    int words = layouts.operands[i].countWords(path.shared.elementBytes);
    if (bypasses && target.tuning.ordersSharedLoads)
      words = std::min(words, kOrderedRegisters);
    if (!instruction.readsShared())
      slice += words;
    if (path.copy == CopyKind::Engine || (i == 0 && spec.holdsFirstOperand()))
      continue;
    const Layout &load = path.load;
    int perAccess = (spec.has64BitOffsets ? 3 : 1) +
                    (accesses.operands[i].tracksCoordinates ? 2 : 0);
    loadRegisters += perAccess * load.getRegisterCount() / load.fragment;
    if (path.copy == CopyKind::Direct)
      continue;
    int loaded = path.bypasses
                     ? load.getRegisterCount() * operand.getStoredBytes() / 4
                     : load.countWords(operand.getElementBytes());
    const ScalarRegion &prologue = mma.getPrologue(spec, i);
    for (const Access &input : prologue.inputs) {
      Layout compact = getCompactLayout(spec, input, load);
      loaded += compact.countWords(input.getElementBytes());
      loadRegisters += compact.getRegisterCount() / compact.fragment;
    }
    bool isRearranged =
        (accesses.operands[i].isComputed && !mma.takesPrologues()) ||
        accesses.operands[i].fastSide != path.shared.fastSide ||
        operand.getElementType() != mma.getOperandType(i);
    loadRegisters += isRearranged ? std::min(loaded, 8) : 0;
    if (path.bypasses) {
      loaded *= tile[2] / sliceDepth;
      // This step's elements stay while those of a later one are loaded.
      loadRegisters += loaded;
    }
    stepRegisters += loaded;
    // ptxas converts much of a step before it writes any.
    if (mma.isWarpSpecialized)
      loadRegisters += load.countWords(path.shared.elementBytes) / 2;
  }
  // The buffers hide most of the latency, and producers have few registers.
  constexpr int kMostProducerSteps = 3, kProducerStepRegisters = 64;
  if (stepRegisters != 0)
    heldSteps = mma.isWarpSpecialized
                    ? std::clamp(kProducerStepRegisters / stepRegisters, 1,
                                 std::min(prefetch, kMostProducerSteps))
                    : prefetch;
  loadRegisters += stepRegisters * heldSteps;
  // Such a slice's longer operand is used up a fragment at a time, and its
  // partial sums with it.
  int partialSums = mma.hasPartialSums() ? accRegisters : 0;
  if (partialSums != 0 && instruction.allowsAnyOrder()) {
    auto [shorter, longer] = std::ranges::minmax(
        {layouts.operands[0].countWords(1), layouts.operands[1].countWords(1)});
    int fragment =
        instruction.getOperandItems() / 4 * sliceDepth / instruction.getDepth();
    slice = shorter + std::min(longer, fragment);
    partialSums = std::min(partialSums, partialSums * fragment / longer + 8);
  }
  // Loads that run ahead have registers for this step too.
  int loadedSteps = 1 + heldSteps;
  if (mma.scaleBlock != 0)
    for (auto [side, prologue] : llvm::enumerate(spec.prologues))
      if (prologue.body)
        partialSums += loadedSteps * countScales(spec, side, layouts.acc);
  readRegisters =
      slice +
      (overlap == OverlapKind::Interleave ? std::min(slice / 3, 32) : 0);
  // The swizzle gives each slice addresses of its own, to which a buffer's
  // offset may be added.
  int addresses = instruction.readsShared()
                      ? 0
                      : 2 * (tile[2] / sliceDepth - 1) * std::min(buffers, 2);
  multiplyRegisters = overhead + readRegisters + addresses + partialSums;
  // A slice's scales, or else those of whole steps, and their offsets.
  if (mma.scaling == MmaConfig::Scaling::Instruction)
    for (auto [scales, path] : llvm::zip_equal(layouts.scales, scalePaths))
      multiplyRegisters +=
          scales.countWords(1) *
          (path ? 1 : (loadedSteps + 1) * tile[2] / sliceDepth);
  if (producerThreads != 0)
    loadRegisters += overhead;

  usesAgprs = paysWithAgprs(target);
}

bool MatmulTiling::paysWithAgprs(const Target &target) const {
  const RegisterFile &file = target.registers;
  int waves =
      llvm::divideCeil(getAllThreads() / target.waveSize, Target::kSimdsPerCU);
  int total =
      accRegisters + multiplyRegisters + (producerThreads ? 0 : loadRegisters);
  return mma.instruction.isMatrix() && file.accumulation != 0 &&
         (!file.isUnified ||
          (file.perSimd / waves > file.ordinary && total > file.ordinary));
}

Occupancy::Occupancy(const MatmulTiling &tiling, const Target &target) {
  const RegisterFile &file = target.registers;
  auto getWavesPerSimd = [&](int threads) {
    return int(
        llvm::divideCeil(threads / target.waveSize, Target::kSimdsPerCU));
  };
  auto roundDown = [&](int count) {
    return std::min(count, file.ordinary) / file.granule * file.granule;
  };
  int waves = getWavesPerSimd(tiling.getAllThreads());
  int byMemory = std::max(target.shared.bytesPerCU / tiling.sharedBytes, 1);

  // Only whole warpgroups can trade registers.
  if (tiling.mma.isWarpSpecialized &&
      tiling.producerThreads == Target::kSimdsPerCU * target.waveSize) {
    needed = llvm::alignTo(tiling.accRegisters + tiling.multiplyRegisters,
                           file.granule);
    kept = llvm::alignTo(tiling.loadRegisters, file.granule);
    int least =
        std::max(kept, getExtent(tiling.layouts.acc.sides[tiling.mma.fastSide],
                                 Digit::Register) *
                               2 +
                           MatmulTiling::kWgmmaExtraRegisters);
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
  int accs = tiling.accRegisters;
  if (tiling.producerThreads == 0)
    other += tiling.loadRegisters;
  int ordinary = tiling.usesAgprs ? other : other + accs;
  if (tiling.producerThreads != 0)
    ordinary = std::max(ordinary, tiling.loadRegisters);
  int total = !tiling.usesAgprs ? ordinary
              : file.isUnified  ? ordinary + accs
                                : std::max(ordinary, accs);
  available = std::min(file.ordinary, file.perSimd / waves);
  needed = ordinary;
  if (tiling.usesAgprs && file.isUnified)
    available = std::min(available, file.perSimd / waves - accs);
  int slots = std::min<int>(target.wavesPerSimd,
                            file.perSimd / llvm::alignTo(total, file.granule));
  int byRegisters =
      slots * Target::kSimdsPerCU * target.waveSize / tiling.getAllThreads();
  workgroups = std::clamp(byRegisters, 1, byMemory);
  int room = file.perSimd /
             getWavesPerSimd(workgroups * tiling.getAllThreads()) /
             file.granule * file.granule;
  int gaps = target.tuning.operandGaps;
  spare = std::max(std::min(available - needed - gaps, room - total) / 2, 0);
  // Left to itself, ptxas may spill for more workgroups than the memory allows.
  if (tiling.mma.isWarpSpecialized ||
      (target.tuning.needsRegisterLimit && workgroups == byMemory &&
       room >= file.ordinary))
    initial = std::min(room, file.ordinary);
}
