//===- Excess.cpp - How far a kernel is too large -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

static int countAccesses(const Contraction &contraction, const Access &access,
                         const Layout &layout) {
  int count = layout.getRegisterCount(), width = 1;
  for (auto [side, kind] : llvm::enumerate(contraction.getSides(access))) {
    Side along = contraction.getSide(access, kind);
    if (along.isBroadcast)
      count /=
          layout.getRegisterCount() / layout.collapse(side).getRegisterCount();
    width = std::max(width, std::min(layout.getRun(side),
                                     contraction.getAccessWidth(access, kind)));
  }
  return count / width;
}

double tile::getExcess(const Contraction &contraction,
                       const ProductTiling &tiling, const Target &target) {
  // Limits per lane: in the body of the loop, and before or after it.
  constexpr double kMaxMultiplies = 256, kMaxLoads = 32, kMaxConversions = 32;
  constexpr double kMaxPrologueInstructions = 768;
  constexpr double kMaxSums = 128, kMaxEdgeAccesses = 64;

  const Layout &sum = tiling.layouts.sum;
  int unrolled = tiling.heldSteps;
  // The registers by which the estimate has been seen to fall short.
  int doubt = (unrolled > 1 ? 10 * unrolled : 0) +
              (target.waveSize == 32 && tiling.readRegisters != 0 ? 16 : 0);
  // ptxas widens these operands itself, for all slices of a step at once.
  if (!tiling.multiplier.instruction.isDealt() &&
      isFloat8(tiling.multiplier.instruction.aType))
    doubt += 2 * tiling.readRegisters * tiling.tile[2] / tiling.sliceDepth;
  ProductAccesses accesses(contraction, target);
  double prologues = 0;
  int loads = 0, conversions = 0, firstLoads = 0;
  for (auto [i, operand] : llvm::enumerate(tiling.operands)) {
    if (operand.copy == CopyKind::Engine)
      continue;
    const Layout &load = operand.load;
    // LLVM moves multiplies past a branch around writes, and their operands
    // pile up.
    if (load.getThreadCount() < tiling.threads && tiling.loaderThreads == 0)
      doubt += (unrolled - 1) * tiling.readRegisters;
    loads += unrolled * load.getRegisterCount() / load.fragment;
    firstLoads += countAccesses(contraction, contraction.factors[i], load);
    const Prologue &prologue = tiling.multiplier.getPrologue(contraction, i);
    for (const Access &input : prologue.inputs)
      firstLoads += countAccesses(contraction, input,
                                  getCompactLayout(contraction, input, load));
    if (prologue.body)
      prologues += unrolled * load.getRegisterCount() *
                   accesses.factors[i].prologueInstructions;
    // A cast to or from an 8-bit float may take dozens of instructions.
    Type stored = contraction.factors[i].getElementType();
    Type rounded = tiling.multiplier.getComputeType(contraction, i);
    if (isFloat8(rounded) ? stored != rounded ||
                                rounded != tiling.multiplier.getOperandType(i)
                          : isFloat8(stored))
      conversions += unrolled * load.getRegisterCount();
  }
  int lastAccesses = 0;
  for (const Access &access :
       llvm::concat<const Access>(contraction.inputs, contraction.outputs))
    lastAccesses += countAccesses(contraction, access, sum);
  const Instruction &instruction = tiling.multiplier.instruction;
  int multiplies = unrolled * sum.getRegisterCount() /
                   instruction.getSumItems() * tiling.tile[2] /
                   instruction.getDepth();
  // These keep the hardware's short runs, and ptxas copes with many accesses.
  if (!instruction.isDealt())
    lastAccesses /= 4;
  int sums = sum.getRegisterCount();
  if (instruction.readsShared()) {
    multiplies = 0;
    sums = sums * 2 / 3;
  }

  double size = std::max(
      {multiplies / kMaxMultiplies, loads / kMaxLoads,
       conversions / kMaxConversions + prologues / kMaxPrologueInstructions,
       sums / kMaxSums, std::max(firstLoads, lastAccesses) / kMaxEdgeAccesses});

  Occupancy occupancy(tiling, target);
  double registers =
      double(occupancy.needed + doubt) / std::max(occupancy.available, 1);
  return std::max(1.0, registers) *
         std::max(1.0, size * (contraction.isFar               ? 8
                               : contraction.takesAnyAddress() ? 2
                                                               : 1));
}
