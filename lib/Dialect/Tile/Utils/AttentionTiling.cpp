//===- AttentionTiling.cpp - Two chained products -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Tiling.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// Any order of the keys will do, so the first product's rows are dealt to suit
/// the second, which takes runs of `keyRun` from each lane.
static std::optional<ProductTiling> getTiling(Contraction &product,
                                              const Target &target,
                                              Schedule schedule,
                                              std::optional<int> keyRun) {
  std::optional<Multiplier> multiplier =
      Multiplier::select(product, target, schedule);
  if (!multiplier)
    return std::nullopt;
  // The rows of the result are then the same lanes' in both products.
  multiplier->fastSide = 1;
  ProductAccesses accesses(product, target);
  if (keyRun)
    accesses.storeWidth = *keyRun;
  // The tile that crosses the end of k is not taken first.
  for (ProductAccesses::Factor &factor : accesses.factors)
    factor.loadWidth = factor.copyWidth;
  schedule.transposingReads =
      accesses.factors[1].fastSide == 0 &&
      product.computeTypes[1].isFloat(16) &&
      multiplier->instruction.getKind() == InstructionKind::Matrix &&
      target.has(keyRun ? Feature::BlockReads
                        : Feature::BlockReads | Feature::QuadReads);
  product.schedule = schedule;
  return ProductTiling::get(product, target, *multiplier, accesses, schedule,
                            nullptr);
}

/// Where the queries are, and how much of a head one step takes.
static std::pair<Contraction::Place, int>
placeQueries(const Contraction &attention, const Instruction &instruction) {
  using enum Contraction::Place;
  // A multiple of every matrix instruction's depth, and of every other's.
  constexpr int kMatrixUnit = 32, kVectorUnit = 8;
  // The most that a lane holds of the queries, and a row of a streamed step.
  constexpr int kHeldBytes = 256, kStreamedBytes = 128;
  int bytes = plan::getStorageBytes(instruction.aType);
  int64_t head = std::max<int64_t>(
      getConstant(attention.getExtent(AxisKind::K)).value_or(INT32_MAX), 1);
  int streamed = kStreamedBytes / bytes;
  // Narrow accesses take more registers.
  if (attention.isStandby || attention.isFar)
    streamed /= 2;

  // Each lane would hold whole rows, and each element is an instruction.
  if (instruction.getKind() == InstructionKind::Vector)
    return {Streamed,
            llvm::alignTo(std::min<int64_t>(head, streamed / 2), kVectorUnit)};
  int longestHeld = kHeldBytes / bytes / instruction.getOperandItems() *
                    instruction.getDepth();
  if (head > longestHeld)
    return {Streamed, streamed};
  // ptxas 13.0 may overwrite registers that a later step's wgmma still reads.
  return {instruction.readsShared() ? Shared : Registers,
          llvm::alignTo(head, kMatrixUnit)};
}

std::optional<AttentionTiling>
AttentionTiling::get(const Contraction &attention, const Target &target,
                     const Schedule &schedule) {
  using enum Contraction::Place;
  std::array<Contraction, 2> products = attention.getChainedProducts();
  if (schedule.waves.empty() || schedule.waves[1] != 1)
    return std::nullopt;
  std::optional<ProductTiling> values =
      getTiling(products[1], target, schedule, std::nullopt);
  if (!values)
    return std::nullopt;
  const Layout &weights = values->layouts.operands[0];
  auto [place, depth] = placeQueries(attention, values->multiplier.instruction);
  if (place == Streamed && values->copies())
    return std::nullopt;
  products[0].firstFactor = place;
  Schedule first = schedule;
  first.tile = {schedule.tile[0], schedule.tile[2], depth};
  std::optional<ProductTiling> scores =
      getTiling(products[0], target, first, weights.getRun(1));
  if (!scores)
    return std::nullopt;

  // Swizzles assume that a tile starts with their pattern.
  constexpr int kAlignment = 1024;
  int bytes = 0;
  auto reserve = [&](int more) {
    int offset = llvm::alignTo(bytes, kAlignment);
    bytes = offset + more;
    return offset;
  };
  Type type = scores->multiplier.getHeldType(0);
  int loads = 0;
  auto placeFactor = [&](ProductTiling &tiling, int factor) {
    const ProductTiling::Operand &operand = tiling.operands[factor];
    tiling.sharedOffsets[factor] =
        reserve(operand.shared.getBytes() * operand.shared.buffers);
    if (tiling.copies())
      return;
    // What is loaded waits for a step, and each access has an offset.
    loads += operand.load.countWords(plan::getStorageBytes(type));
    if (place == Streamed)
      loads += operand.load.getRegisterCount() / operand.load.fragment *
               (attention.isFar ? 3 : 1);
  };
  placeFactor(*scores, 1);
  placeFactor(*values, 1);
  if (place != Registers)
    placeFactor(*scores, 0);
  std::optional<int> weightsOffset;
  if (!weights.sharesThreads(scores->layouts.sum))
    weightsOffset = reserve(schedule.tile[0] * schedule.tile[2] *
                            plan::getStorageBytes(type));
  int signalsOffset = bytes;
  if (scores->loaderThreads != 0)
    bytes += 2 * scores->buffers * sizeof(uint64_t);
  if (bytes > target.shared.bytesPerWorkgroup)
    return std::nullopt;

  int queries = place != Registers ? 0
                                   : scores->layouts.operands[0].countWords(
                                         plan::getStorageBytes(type)) *
                                         first.tile[2] / scores->sliceDepth;
  int registers =
      queries + loads + values->sumRegisters + scores->sumRegisters * 3 / 2;
  // Without a matrix instruction, a slice of the operands is large.
  if (values->multiplier.instruction.getKind() == InstructionKind::Vector)
    registers += values->readRegisters;
  return AttentionTiling{products,      {*scores, *values},
                         weightsOffset, signalsOffset,
                         bytes,         registers};
}
