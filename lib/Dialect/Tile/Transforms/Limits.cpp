//===- Limits.cpp - The size of a problem and a kernel --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using enum AxisKind;

constexpr double kLongSum = 8192;

/// The share of `access`'s points that are distinct elements.
static double getDistinctShare(const Contraction &contraction,
                               const Access &access) {
  double share = 1;
  for (const Coordinate &coordinate : access.view) {
    double points = 1, span = 1;
    for (auto [position, axis] : llvm::enumerate(contraction.axes)) {
      if (!coordinate.index.isFunctionOfDim(position))
        continue;
      double extent = std::max(estimate(axis.extent), 1.0);
      points *= extent;
      if (AffineExpr step = getCoefficient(coordinate.index, position))
        span += std::abs(estimate(step)) * (extent - 1);
    }
    share *= std::min(span / points, 1.0);
  }
  for (unsigned axis : contraction.getAxes(Batch))
    if (!dependsOn(access.view, axis))
      share /= std::max(estimate(contraction.axes[axis].extent), 1.0);
  return share;
}

ProblemSize::ProblemSize(const Contraction &contraction, double dynamicSide) {
  isStatic = true;
  auto guess = [&](AxisKind kind, double dynamic) {
    std::optional<int64_t> extent = getConstant(contraction.getExtent(kind));
    isStatic &= extent.has_value();
    return std::max<double>(extent.value_or(dynamic), 1);
  };
  batch = guess(Batch, 1);
  m = guess(M, dynamicSide);
  n = guess(N, dynamicSide);
  steps = guess(Step, 1);
  k = guess(K, kLongSum);
  // An extent that varies by batch is largest in the first, and by 1 at most.
  for (unsigned axis : contraction.getAxes(Step)) {
    AffineExpr extent = contraction.axes[axis].extent;
    if (double most = estimate(extent);
        !extent.isSymbolicOrConstant() && most > 1)
      steps *= (most - 0.5) / most;
  }

  resultBytes = batch * m * n * contraction.getOutput().getElementBytes();
  for (const Access &input : contraction.inputs)
    if (!contraction.getSide(input, M).isBroadcast &&
        !contraction.getSide(input, N).isBroadcast)
      resultBytes += batch * m * n * input.getElementBytes();
  for (auto [i, factor] : llvm::enumerate(contraction.factors))
    factorBytes[i] = batch * (i == 0 ? m : n) * steps * k *
                     factor.getElementBytes() *
                     getDistinctShare(contraction, factor);
}

double ProblemSize::countTiles(int tileM, int tileN) const {
  return batch * std::ceil(m / tileM) * std::ceil(n / tileN);
}

double ProblemSize::countSteps(int tileK) const {
  return steps * std::ceil(k / tileK);
}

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
  constexpr double kMaxSums = 128, kMaxEdgeAccesses = 64;

  const Layout &sum = tiling.layouts.sum;
  int unrolled = tiling.copies() ? 1 : tiling.prefetch;
  // The registers by which the estimate has been seen to fall short.
  int doubt = (unrolled > 1 ? 10 * unrolled : 0) +
              (target.waveSize == 32 && tiling.readRegisters != 0 ? 16 : 0);
  // ptxas widens these operands itself.
  if (!tiling.multiplier.instruction.isDealt() &&
      isFloat8(tiling.multiplier.instruction.aType))
    doubt += 2 * tiling.readRegisters;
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
    for (const Access &input : contraction.prologues[i].inputs)
      firstLoads += countAccesses(contraction, input,
                                  getCompactLayout(contraction, input, load));
    // A prologue is a few instructions for each element.
    if (contraction.prologues[i].body)
      conversions += unrolled * load.getRegisterCount() / 2;
    // A cast to or from an 8-bit float may take dozens of instructions.
    Type stored = contraction.factors[i].getElementType();
    Type rounded = contraction.computeTypes[i];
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

  double size =
      std::max({multiplies / kMaxMultiplies, loads / kMaxLoads,
                conversions / kMaxConversions, sums / kMaxSums,
                std::max(firstLoads, lastAccesses) / kMaxEdgeAccesses});
  bool isRare = contraction.isFar || contraction.alignment == 1;
  Occupancy occupancy(tiling, target);
  double registers =
      double(occupancy.needed + doubt) / std::max(occupancy.available, 1);
  return std::max(1.0, registers) * std::max(1.0, size * (contraction.isFar ? 8
                                                          : isRare ? 2
                                                                   : 1));
}
