//===- CostModel.cpp - Estimated time of a schedule -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The workgroups on a unit share its matrix units, its shared memory and its
// path to the caches. A step takes as long as the busiest of those, or, where
// too few workgroups are resident to hide them, as its own latencies.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

// Rough figures for CDNA chips.
constexpr double kMemoryLatency = 600;
constexpr double kBarrierCycles = 150;
constexpr double kLaunchCycles = 8000;
constexpr double kCacheBytesPerCycle = 32;
constexpr double kLineBytes = 128;
constexpr double kAccessIssueCycles = 40;
constexpr double kEpilogueCyclesPerSum = 32;
/// A unit takes this many lanes' addresses in a cycle, however narrow the load.
constexpr double kAddressesPerCycle = 4;

double ProblemSize::countTiles(int tileM, int tileN) const {
  return batch * std::ceil(m / tileM) * std::ceil(n / tileN);
}

static int getWavesPerSimd(const ProductTiling &tiling, const Target &target) {
  return llvm::divideCeil(tiling.threads / target.waveSize,
                          Target::kSimdsPerUnit);
}

static int getRegisters(const ProductTiling &tiling, const Target &target) {
  const RegisterFile &file = target.registers;
  return llvm::alignTo(
      !file.isUnified && tiling.usesAccumulators
          ? std::max(tiling.sumRegisters, tiling.otherRegisters)
          : tiling.sumRegisters + tiling.otherRegisters,
      file.granule);
}

/// How many accesses a lane needs for its share of `layout`, at an edge.
static int countAccesses(const Contraction &contraction, const Access &access,
                         const Layout &layout) {
  int count = layout.getRegisterCount(), width = 1;
  for (auto [side, kind] : llvm::enumerate(contraction.getSides(access))) {
    Side along = contraction.getSide(access, kind);
    if (along.isBroadcast)
      count /= getExtent(layout.sides[side], Digit::Register);
    width = std::max(
        width, along.getAccessWidth(
                   std::min(layout.getRun(side),
                            Target::kAccessBytes / access.getElementBytes()),
                   /*inBounds=*/false));
  }
  return count / width;
}

double tile::getExcess(const Contraction &contraction,
                       const ProductTiling &tiling, const Target &target) {
  // Limits per lane: in a step of the loop, and before or after it.
  constexpr double kMaxMultiplies = 256, kMaxLoads = 24, kMaxConversions = 32;
  constexpr double kMaxSums = 128, kMaxEdgeAccesses = 64;

  const Layout &sum = tiling.layouts.sum;
  int loads = 0, conversions = 0, firstLoads = 0;
  for (auto [i, load] : llvm::enumerate(tiling.loads)) {
    loads += load.getRegisterCount() / load.fragment;
    firstLoads += countAccesses(contraction, contraction.factors[i], load);
    // A cast to or from an 8-bit float may take dozens of instructions.
    Type stored = contraction.factors[i].getElementType();
    Type rounded = contraction.computeTypes[i];
    if (isFloat8(rounded) ? stored != rounded ||
                                rounded != tiling.multiplier.getOperandType(i)
                          : isFloat8(stored))
      conversions += load.getRegisterCount();
  }
  int lastAccesses = countAccesses(contraction, contraction.output, sum);
  for (const Access &input : contraction.inputs)
    lastAccesses += countAccesses(contraction, input, sum);
  const Instruction &instruction = tiling.multiplier.instruction;
  int multiplies = sum.getRegisterCount() / instruction.getSumItems() *
                   tiling.tile[2] / instruction.getDepth();

  double size = std::max(
      {multiplies / kMaxMultiplies, loads / kMaxLoads,
       conversions / kMaxConversions, sum.getRegisterCount() / kMaxSums,
       std::max(firstLoads, lastAccesses) / kMaxEdgeAccesses});
  double available =
      std::min(target.registers.ordinary,
               target.registers.perSimd / getWavesPerSimd(tiling, target));
  return std::max({1.0, getRegisters(tiling, target) / available,
                   contraction.isFar ? 8 * size : size});
}

static double countResident(const ProductTiling &tiling, const Target &target) {
  int slots = std::min(target.wavesPerSimd,
                       target.registers.perSimd / getRegisters(tiling, target));
  int byRegisters =
      slots * Target::kSimdsPerUnit * target.waveSize / tiling.threads;
  return std::max(1, std::min(byRegisters,
                              target.shared.bytesPerUnit / tiling.sharedBytes));
}

namespace {
/// What one step of one workgroup asks of the parts of a unit, in cycles.
struct StepCost {
  double multiply = 0, shared = 0, load = 0;
  /// For one wave to issue its loads and its writes to shared memory.
  double issue = 0;
};
} // namespace

static StepCost getStepCost(const ProductTiling &tiling, const Target &target,
                            const ProblemSize &size) {
  auto [tileM, tileN, tileK] = tiling.tile;
  StepCost cost;
  cost.multiply = double(tileM) * tileN * tileK /
                  tiling.multiplier.instruction.getRate() /
                  Target::kSimdsPerUnit;
  for (int i : {0, 1}) {
    int bytes = plan::getStorageBits(tiling.multiplier.getOperandType(i)) / 8;
    double tileBytes = double(tiling.tile[i]) * tileK * bytes;
    const Layout &operand = tiling.layouts.operands[i];
    double reads = double(tiling.threads) * tileK / tiling.sliceDepth *
                   operand.getRegisterCount() / getSharedWidth(operand, bytes);
    // A narrow read is little cheaper than a wide one.
    cost.shared +=
        (tileBytes + reads * Target::kAccessBytes) / (4 * target.shared.banks);

    // A cache line that a tile takes only part of is fetched again later.
    const Layout &load = tiling.loads[i];
    bool runsAlongK = size.fastSides[i] == 1;
    double run = runsAlongK ? tileK : tiling.tile[i];
    double whole = runsAlongK ? size.k : i == 0 ? size.m : size.n;
    double waste = std::max(std::min(kLineBytes / bytes, whole) / run, 1.0);
    double accesses = double(load.getRegisterCount()) / load.fragment;
    cost.load += std::max(tiling.threads * accesses / kAddressesPerCycle,
                          tileBytes * waste / kCacheBytesPerCycle);
    cost.issue += accesses * kAccessIssueCycles;
  }
  return cost;
}

double tile::estimateCycles(const ProductTiling &tiling, const Target &target,
                            const ProblemSize &size, int splits) {
  auto [tileM, tileN, tileK] = tiling.tile;
  double workgroups = size.countTiles(tileM, tileN) * splits;
  double perUnit = std::ceil(workgroups / target.units);
  double resident = std::min(perUnit, countResident(tiling, target));
  double simds =
      std::min(tiling.threads / target.waveSize, Target::kSimdsPerUnit);

  // The parts of a unit overlap, but never perfectly.
  auto [multiply, shared, load, issue] = getStepCost(tiling, target, size);
  double busy = std::max({multiply, shared, load}) +
                (multiply + shared + load + kBarrierCycles) / 4;
  double alone = issue + std::max(kMemoryLatency + load,
                                  multiply * Target::kSimdsPerUnit / simds +
                                      kBarrierCycles);
  double step = std::max(resident * busy, alone);
  double steps = std::ceil(size.steps * std::ceil(size.k / tileK) / splits);
  double writeBack =
      std::max(resident * tileM * tileN * 2 / kCacheBytesPerCycle,
               tiling.sumRegisters * kEpilogueCyclesPerSum);

  double cycles =
      perUnit / resident * (steps * step + 2 * kMemoryLatency + writeBack);
  cycles =
      std::max(cycles, size.bytes / target.memoryBytesPerCycle) + cycles / 8;
  if (splits == 1)
    return cycles;
  double partialBytes = 2 * workgroups * tileM * tileN * 4;
  return cycles + kLaunchCycles + partialBytes / target.memoryBytesPerCycle +
         splits * kMemoryLatency / 8;
}
