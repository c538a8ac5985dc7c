//===- SharedOperands.cpp - Operands in shared memory ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "SharedOperands.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Tma.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

SharedOperands::SharedOperands(Workgroup &workgroup, const MatmulTiling &tiling)
    : zeroPoints(workgroup, tiling), workgroup(workgroup), b(workgroup.b),
      spec(workgroup.spec), tiling(tiling) {
  for (int operand : llvm::seq<int>(spec.holdsFirstOperand(), 2))
    if (!tiling.paths[operand].bypasses)
      shared[operand] =
          workgroup.allocate(getBufferType(tiling, operand, workgroup.target),
                             tiling.sharedAlignment);
  if (tiling.mma.scaling != MmaConfig::Scaling::Instruction)
    return;
  inBlocks = countInBlocks(spec, tiling.mma.instruction.getScaleBlock());
  for (auto [scales, path] : llvm::zip_equal(sharedScales, tiling.scalePaths))
    if (path)
      scales = workgroup.allocate(path->shared.getType(b.getF8E8M0Type()),
                                  tiling.sharedAlignment);
}

Value SharedOperands::getSharers(int operand) {
  Point cluster = spec.schedule.getCluster();
  if (cluster[1 - operand] == 1)
    return {};
  int stride = operand == 0 ? cluster[0] : 1, mask = 0;
  for (int i : llvm::seq(cluster[1 - operand]))
    mask |= 1 << i * stride;
  Int row = workgroup.rank % cluster[0];
  Int first = operand == 0 ? row : workgroup.rank - row;
  return arith::ShLIOp::create(b, Int(mask).get(b, b.getI32Type()),
                               first.get(b, b.getI32Type()));
}

TileAddress SharedOperands::locateScales(int operand, const Step &step,
                                         int slice) {
  int block = tiling.mma.instruction.getScaleBlock();
  Step start = step;
  start.back() = start.back() / block + slice * tiling.sliceDepth / block;
  return Workgroup(workgroup, *inBlocks)
      .locate(inBlocks->prologues[operand].inputs[0], start);
}

Value SharedOperands::convert(int operand, Value tile) {
  Type stored = spec.operands[operand].getElementType();
  Type rounded = tiling.mma.getComputeType(spec, operand);
  Type taken = tiling.mma.getOperandType(operand);
  if (tiling.mma.getPrologue(spec, operand).body)
    stored = rounded.isTF32() ? b.getF32Type() : rounded;
  if (tiling.mma.isFlipped[operand])
    stored = rounded = b.getI8Type();
  // A tf32 instruction truncates by itself.
  if (taken.isTF32()) {
    taken = b.getF32Type();
    rounded = rounded.isTF32() ? taken : rounded;
  }
  if (stored == rounded && rounded == taken)
    return tile;
  // That is all that is left of a prologue whose scale goes to the sums.
  if (tiling.mma.scaling == MmaConfig::Scaling::Sums)
    return workgroup.map(tile, Layout(tile.getType()),
                         [](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
                           return RecodeOp::create(b, x[0]);
                         });
  return workgroup.map(
      tile, Layout(tile.getType()), [&](ImplicitLocOpBuilder &b, ValueRange x) {
        return convertElement(b, convertElement(b, x[0], stored, rounded),
                              rounded, taken);
      });
}

void SharedOperands::stage(const Step &step) {
  for (int operand : llvm::seq<int>(spec.holdsFirstOperand(), 2))
    if (!tiling.paths[operand].bypasses)
      stage(operand, step);
  for (auto [operand, path] : llvm::enumerate(tiling.scalePaths))
    if (path)
      workgroup.copy(spec.prologues[operand].inputs[0].source,
                     locateScales(operand, step, 0), path->load,
                     sharedScales[operand], *path->mode);
}

void SharedOperands::stage(int operand, const Step &step, Int enabled) {
  const MatmulTiling::OperandPath &path = tiling.paths[operand];
  const Access &access = spec.operands[operand];
  if (path.goesByTma())
    return copyByTma(workgroup, operand, step, shared[operand],
                     getSharers(operand));
  if (path.mode)
    return workgroup.copy(access.source, workgroup.locate(access, step),
                          path.load, shared[operand], *path.mode, /*enabled=*/1,
                          getSharers(operand));

  const ScalarRegion &prologue = tiling.mma.getPrologue(spec, operand);
  SmallVector<Value> tiles = {workgroup.load(access, path.load, step, enabled)};
  for (const Access &input : prologue.inputs)
    tiles.push_back(workgroup.loadCompact(input, path.load, step, enabled));
  workgroup.branch(enabled, {}, [&] {
    Value tile = prologue.body
                     ? workgroup.applyPrologue(operand, tiles, path.load, step)
                     : tiles.front();
    tile = convert(operand, zeroPoints.prepare(operand, tile, step));
    StoreSharedOp::create(b, tile, shared[operand], workgroup.getFirstBuffer());
  });
}

Value SharedOperands::readSlice(int operand, const Step &step, int slice) {
  const MatmulTiling::OperandPath &path = tiling.paths[operand];
  if (!path.bypasses)
    return wave::readSlice(workgroup, tiling, operand, shared[operand], slice);
  Step start = step;
  start.back() = start.back() + slice * tiling.sliceDepth;
  SmallVector<Value> tiles = {
      workgroup.load(spec.operands[operand], path.load, start)};
  for (const Access &input : spec.prologues[operand].inputs)
    tiles.push_back(workgroup.loadCompact(input, path.load, start));
  for (Value tile : tiles)
    if (auto load = tile.getDefiningOp<LoadOp>())
      load.setAhead(true);
  return convert(operand,
                 workgroup.applyPrologue(
                     operand, tiles, tiling.layouts.operands[operand], start));
}

SmallVector<Value, 2> SharedOperands::loadScales(const Step &step, int slice) {
  if (!inBlocks)
    return {};
  SmallVector<Value, 2> tiles;
  for (auto [operand, layout] : llvm::enumerate(tiling.layouts.scales)) {
    if (sharedScales[operand]) {
      tiles.push_back(LoadSharedOp::create(
          b, layout.getType(b.getF8E8M0Type()), ReadKind::Plain,
          sharedScales[operand], workgroup.getFirstBuffer(),
          slice * tiling.sliceDepth / tiling.mma.instruction.getScaleBlock()));
      continue;
    }
    tiles.push_back(workgroup.load(spec.prologues[operand].inputs[0].source,
                                   locateScales(operand, step, slice), layout));
    tiles.back().getDefiningOp<LoadOp>().setAhead(true);
  }
  return tiles;
}
