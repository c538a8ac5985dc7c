//===- AttentionTiling.cpp - Two chained matmuls --------------------------===//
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

/// Any order of the keys will do, so the first matmul's rows are dealt to suit
/// the second, which takes runs of `keyRun` from each lane.
static std::optional<MatmulTiling> getTiling(KernelSpec &matmul,
                                             const Target &target,
                                             Schedule schedule,
                                             std::optional<int> keyRun) {
  std::optional<MmaConfig> mma = MmaConfig::select(matmul, target, schedule);
  if (!mma)
    return std::nullopt;
  // The rows of the result are then the same lanes' in both matmuls.
  mma->fastSide = 1;
  MatmulAccesses accesses(matmul, target);
  if (keyRun)
    accesses.resultRun = *keyRun;
  // The tile that crosses the end of k is not taken first.
  for (MatmulAccesses::Operand &operand : accesses.operands)
    operand.loadWidth = operand.copyWidth;
  schedule.transposingReads = accesses.operands[1].fastSide == 0 &&
                              matmul.computeTypes[1].isFloat(16) &&
                              mma->getTransposingRead(target) &&
                              !(keyRun && mma->instruction.allowsAnyOrder());
  matmul.schedule = schedule;
  return MatmulTiling::get(matmul, target, *mma, accesses, schedule, nullptr);
}

/// Where the queries are, and how much of a head one step takes.
static std::pair<KernelSpec::Place, int>
placeQueries(const KernelSpec &attention, const Instruction &instruction) {
  using enum KernelSpec::Place;
  // A multiple of every matrix instruction's depth, and of every other's.
  constexpr int kMatrixUnit = 32, kVectorUnit = 8;
  // The most that a lane holds of the queries, and a row of a streamed step.
  constexpr int kHeldBytes = 256, kStreamedBytes = 128;
  int bytes = plan::getStorageBytes(instruction.aType);
  int64_t head = std::max<int64_t>(
      getConstant(attention.getExtent(AxisKind::K)).value_or(INT32_MAX), 1);
  int streamed = kStreamedBytes / bytes;
  // Narrow accesses take more registers.
  if (attention.isFallback || attention.has64BitOffsets)
    streamed /= 2;

  // Each lane would hold whole rows, and each element is an instruction.
  if (!instruction.isMatrix())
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

std::optional<AttentionTiling> AttentionTiling::get(const KernelSpec &attention,
                                                    const Target &target,
                                                    const Schedule &schedule) {
  using enum KernelSpec::Place;
  std::array<KernelSpec, 2> matmuls = attention.getChainedMatmuls();
  if (schedule.waves.empty() || schedule.waves[1] != 1)
    return std::nullopt;
  std::optional<MatmulTiling> values =
      getTiling(matmuls[1], target, schedule, std::nullopt);
  if (!values)
    return std::nullopt;
  const Layout &probabilities = values->layouts.operands[0];
  auto [place, depth] = placeQueries(attention, values->mma.instruction);
  if (place == Streamed && values->copies())
    return std::nullopt;
  matmuls[0].firstOperand = place;
  Schedule first = schedule;
  first.tile = {schedule.tile[0], schedule.tile[2], depth};
  std::optional<MatmulTiling> scores =
      getTiling(matmuls[0], target, first, probabilities.getRun(1));
  if (!scores)
    return std::nullopt;

  // Swizzles assume that a tile starts with their pattern.
  constexpr int kAlignment = 1024;
  SharedAllocator memory;
  Type type = scores->mma.getHeldType(0);
  int loads = 0;
  auto placeOperand = [&](MatmulTiling &tiling, int operand) {
    const MatmulTiling::OperandPath &path = tiling.paths[operand];
    tiling.sharedAlignment = kAlignment;
    memory.allocate(path.shared.getAllBytes(), kAlignment);
    if (tiling.copies())
      return;
    // What is loaded waits for a step, and each access has an offset.
    loads += path.load.countWords(plan::getStorageBytes(type));
    if (place == Streamed)
      loads += path.load.getRegisterCount() / path.load.fragment *
               (attention.has64BitOffsets ? 3 : 1);
  };
  if (place != Registers)
    placeOperand(*scores, 0);
  placeOperand(*scores, 1);
  placeOperand(*values, 1);
  bool stagesProbabilities = !probabilities.sharesThreads(scores->layouts.acc);
  if (stagesProbabilities)
    memory.allocate(int64_t(schedule.tile[0]) * schedule.tile[2] *
                        plan::getStorageBytes(type),
                    kAlignment);
  // The mbarriers of the queries, and of the keys and values.
  if (scores->producerThreads != 0)
    memory.allocate(2 * (1 + scores->buffers) * sizeof(uint64_t));
  int bytes = memory.getBytes();
  if (bytes > target.shared.bytesPerWorkgroup)
    return std::nullopt;

  int queries = place != Registers ? 0
                                   : scores->layouts.operands[0].countWords(
                                         plan::getStorageBytes(type)) *
                                         first.tile[2] / scores->sliceDepth;
  int registers =
      queries + loads + values->accRegisters + scores->accRegisters * 3 / 2;
  // Without a matrix instruction, a slice of the operands is large.
  if (!values->mma.instruction.isMatrix())
    registers += values->readRegisters;
  return AttentionTiling{
      matmuls, {*scores, *values}, stagesProbabilities, bytes, registers};
}
