//===- Overshoot.cpp - How far a kernel overshoots its limits -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/Scheduling/CostModel.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

int Limits::countAccesses(const Access &access, const Layout &layout) {
  auto [entry, isNew] = widths.try_emplace(&access);
  if (isNew)
    for (auto [widest, kind] :
         llvm::zip_equal(entry->second, spec.getSides(access)))
      widest = spec.getSide(access, kind).isBroadcast ? 0
               : kind == AxisKind::K ? spec.getAccessWidth(access, kind)
                                     : spec.getRunWidth(access, kind);

  int count = layout.getRegisterCount(), width = 1;
  for (auto [side, widest] : llvm::enumerate(entry->second)) {
    if (widest == 0)
      count /=
          layout.getRegisterCount() / layout.collapse(side).getRegisterCount();
    width = std::max(width, std::min(layout.getRun(side), widest));
  }
  return count / width;
}

double Limits::getOvershoot(const MatmulTiling &tiling) {
  // Limits per lane: in the body of the loop, and before or after it.
  constexpr double kMaxMultiplies = 256, kMaxLoads = 32, kMaxConversions = 32;
  constexpr double kMaxPrologueInstructions = 1280;
  constexpr double kMaxEdgeAccesses = 64;
  double mostAccs = tiling.mma.getMostAccumulators(target);

  const Layout &acc = tiling.layouts.acc;
  int unrolled = tiling.heldSteps;
  // The registers by which the estimate has been seen to fall short.
  int safetyMargin =
      (unrolled > 1 ? 10 * unrolled : 0) +
      (tiling.readRegisters != 0 ? target.tuning.operandMargin : 0);
  if (target.tuning.widensFloat8 && isFloat8(tiling.mma.instruction.aType))
    safetyMargin +=
        2 * tiling.readRegisters * tiling.tile[2] / tiling.sliceDepth;
  // ptxas holds more of a long slice that is read ahead than is counted.
  constexpr int kLongSlice = 64;
  if (target.tuning.ordersSharedLoads &&
      tiling.overlap == OverlapKind::Interleave)
    safetyMargin += std::max(tiling.readRegisters - kLongSlice, 0);
  double prologues = 0;
  int loads = 0, conversions = 0, firstLoads = 0;
  for (auto [i, path] : llvm::enumerate(tiling.paths)) {
    if (path.copy == CopyKind::Engine)
      continue;
    const Layout &load = path.load;
    // LLVM moves multiplies past a branch around writes, and their operands
    // pile up.
    if (load.getThreadCount() < tiling.threads && tiling.producerThreads == 0)
      safetyMargin += (unrolled - 1) * tiling.readRegisters;
    int elements = unrolled * load.getRegisterCount() *
                   (path.bypasses ? tiling.tile[2] / tiling.sliceDepth : 1);
    loads += elements / load.fragment;
    firstLoads += countAccesses(spec.operands[i], load);
    const ScalarRegion &prologue = tiling.mma.getPrologue(spec, i);
    for (const Access &input : prologue.inputs)
      firstLoads += countAccesses(input, getCompactLayout(spec, input, load));
    if (prologue.body)
      prologues += elements * accesses.operands[i].prologueInstructions;
    // A cast to or from an 8-bit float may take dozens of instructions.
    Type stored = spec.operands[i].getElementType();
    Type rounded = tiling.mma.getComputeType(spec, i);
    bool isRecoded = tiling.mma.scaling == MmaConfig::Scaling::Sums ||
                     (prologue.body && onlyRecodes(*prologue.body));
    if (isFloat8(rounded) ? (stored != rounded && !isRecoded) ||
                                rounded != tiling.mma.getOperandType(i)
                          : isFloat8(stored))
      conversions += elements;
  }
  int lastAccesses = 0;
  for (const Access &access :
       llvm::concat<const Access>(spec.inputs, spec.outputs, spec.maxima))
    lastAccesses += countAccesses(access, acc);
  const Instruction &instruction = tiling.mma.instruction;
  int multiplies = unrolled * acc.getRegisterCount() /
                   instruction.getAccItems() * tiling.tile[2] /
                   instruction.getDepth();
  // Instructions with a fixed order leave short runs, and ptxas copes with many
  // accesses.
  if (!instruction.allowsAnyOrder())
    lastAccesses /= 4;
  if (instruction.readsShared())
    multiplies = 0;
  // ptxas takes long runs of FMA in its stride, and their steps need whole
  // cache lines.
  constexpr int kFmasPerMultiply = 16;
  if (!instruction.isMatrix() && target.tuning.ordersSharedLoads &&
      !spec.isFallback)
    multiplies /= kFmasPerMultiply;
  // A lane with more accumulators has more to store.
  double mostEdgeAccesses = std::max(kMaxEdgeAccesses, mostAccs / 4);

  double size = std::max(
      {multiplies / kMaxMultiplies, loads / kMaxLoads,
       conversions / kMaxConversions + prologues / kMaxPrologueInstructions,
       acc.getRegisterCount() / mostAccs,
       std::max(firstLoads, lastAccesses) / mostEdgeAccesses});

  Occupancy occupancy(tiling, target);
  double registers = double(occupancy.needed + safetyMargin) /
                     std::max(occupancy.available, 1);
  return std::max(1.0, registers) *
         std::max(1.0, size * (spec.has64BitOffsets     ? 8
                               : spec.takesAnyAddress() ? 2
                                                        : 1));
}
