//===- Mmas.cpp - The ops of a tiled matmul -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Mmas.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

SharedType wave::getBufferType(const MatmulTiling &tiling, int operand,
                               const Target &target,
                               ArrayRef<std::pair<Layout, ReadKind>> others) {
  const MatmulTiling::OperandPath &path = tiling.paths[operand];
  SharedLayout layout = path.shared;
  if (tiling.mma.instruction.readsShared()) {
    setPanelSwizzle(layout);
  } else if (path.mode != CopyMode::Boxes) {
    std::vector<SharedAccess> reads = {
        {layout, tiling.layouts.operands[operand], path.read}};
    for (const auto &[other, kind] : others)
      reads.emplace_back(layout, other, kind);
    SharedAccess writes(layout, path.load);
    bool isPacked = path.mode == CopyMode::Packed;
    findSwizzle(layout, target, reads, isPacked ? nullptr : &writes);
  }
  return layout.getType(tiling.mma.getHeldType(operand));
}

Value wave::readSlice(TileBuilder &builder, const MatmulTiling &tiling,
                      int operand, Value shared, int slice) {
  return LoadSharedOp::create(
      builder.b,
      tiling.layouts.operands[operand].getType(tiling.mma.getHeldType(operand)),
      tiling.paths[operand].read, shared, builder.getFirstBuffer(),
      slice * tiling.sliceDepth);
}

Value wave::multiplySlices(ImplicitLocOpBuilder &b, const MatmulTiling &tiling,
                           Tiles slices, Value acc, ArrayRef<Value> scales) {
  const Instruction &instruction = tiling.mma.instruction;
  int fast = tiling.mma.fastSide;
  SmallVector<Value, 2> ordered;
  if (!scales.empty())
    ordered = {scales[fast], scales[1 - fast]};
  return MmaOp::create(b, instruction.name, instruction.aType,
                       instruction.bType, slices[fast], slices[1 - fast], acc,
                       ordered, /*transposed=*/fast == 1);
}

Value wave::multiplyStep(TileBuilder &builder, const MatmulTiling &tiling,
                         Tiles shared, Value acc,
                         function_ref<Value(int)> getHeld, int slicesAhead) {
  ImplicitLocOpBuilder &b = builder.b;
  const Instruction &instruction = tiling.mma.instruction;
  bool overwrites = !acc;
  if (overwrites)
    acc = builder.splat(tiling.layouts.acc, b.getZeroAttr(instruction.accType));
  auto slices = llvm::seq(tiling.tile[2] / tiling.sliceDepth);
  if (instruction.readsShared()) {
    int fast = tiling.mma.fastSide;
    SmallVector<Value> other = {shared[1 - fast]};
    if (!other.front())
      other = llvm::map_to_vector(slices, getHeld);
    acc = WgmmaOp::create(b, instruction.name, instruction.aType,
                          instruction.bType, shared[fast],
                          builder.getFirstBuffer(), acc, other,
                          /*transposed=*/fast == 1, overwrites);
    return WgmmaWaitOp::create(b, acc.getType(), 0, acc).getResult();
  }
  SmallVector<Tiles> tiles;
  for (int slice : slices) {
    while (tiles.size() <
           std::min<size_t>(slice + 1 + slicesAhead, slices.size())) {
      int next = tiles.size();
      Tiles &own = tiles.emplace_back();
      for (int operand : {1, 0})
        if (shared[operand])
          own[operand] =
              readSlice(builder, tiling, operand, shared[operand], next);
    }
    // LLVM would put each read just before its use.
    if (slicesAhead != 0)
      SchedBarrierOp::create(b);
    for (Value &tile : tiles[slice])
      tile = tile ? tile : getHeld(slice);
    acc = multiplySlices(b, tiling, tiles[slice], acc);
    // LLVM would read many slices ahead, and spill.
    if (!instruction.isMatrix() ||
        (slicesAhead != 0 && slice + 1 + slicesAhead < int(slices.size())))
      SchedBarrierOp::create(b);
  }
  return acc;
}

void wave::setRoles(plan::KernelOp kernel, const MatmulTiling &tiling,
                    int consumerRegisters, int producerRegisters) {
  if (tiling.producerThreads != 0)
    kernel->setAttr(WaveDialect::kRolesAttrName,
                    RolesAttr::get(kernel.getContext(), tiling.threads,
                                   tiling.mma.isWarpSpecialized,
                                   producerRegisters ? consumerRegisters : 0,
                                   producerRegisters));
}

void wave::setPipeline(Operation *loop, const MatmulTiling &tiling,
                       const Target &target, bool tailFirst,
                       bool ignoresZeros) {
  MLIRContext *context = loop->getContext();
  // Behind mbarriers, the buffers set the pace, and masks cost consumers
  // nothing.
  bool hasMbarriers = tiling.mma.isWarpSpecialized;
  loop->setAttr(WaveDialect::kPipelineAttrName,
                PipelineAttr::get(
                    context, hasMbarriers ? tiling.heldSteps : tiling.prefetch,
                    tailFirst && !hasMbarriers, ignoresZeros));
  if (tiling.overlap != OverlapKind::None)
    loop->setAttr(WaveDialect::kOverlapAttrName,
                  OverlapAttr::get(
                      context, tiling.overlap, tiling.threads / target.waveSize,
                      tiling.readRegisters + Occupancy(tiling, target).spare,
                      tiling.readsAhead));
}

// The lanes' digits change places with slower register digits.
Value wave::widenRuns(ImplicitLocOpBuilder &b, Value tile, int side,
                      int width) {
  const Layout given(tile.getType());
  // Lanes trade half of their elements, in whole words.
  if (given.getRegisterCount() *
          plan::getStorageBytes(getElementTypeOrSelf(tile)) % 8 !=
      0)
    return tile;
  int run = given.getRun(side);
  Digit lanes = given.sides[side][1];
  for (; width > run; width /= 2) {
    SmallVector<Layout, 2> layouts = {given};
    int last = std::min(width, run * lanes.size);
    int other = std::max(width, run * lanes.size);
    for (int weight = run; weight < last; weight *= 2, other *= 2)
      if (auto next = layouts.back().exchange(side, weight, other))
        layouts.push_back(*next);
    if (layouts.back().getRun(side) != width)
      continue;
    for (auto [bit, layout] : llvm::enumerate(llvm::drop_begin(layouts)))
      tile = ButterflyShuffleOp::create(
          b, layout.getType(getElementTypeOrSelf(tile)), tile,
          lanes.stride << bit);
    break;
  }
  return tile;
}
