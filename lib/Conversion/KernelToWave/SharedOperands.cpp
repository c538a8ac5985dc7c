//===- SharedOperands.cpp - Operands in shared memory ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "SharedOperands.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

SharedOperands::SharedOperands(Workgroup &workgroup, const MatmulTiling &tiling)
    : zeroPoints(workgroup, tiling), workgroup(workgroup), b(workgroup.b),
      spec(workgroup.spec), tiling(tiling) {
  for (int operand : llvm::seq<int>(spec.holdsFirstOperand(), 2))
    shared[operand] =
        workgroup.allocate(getBufferType(tiling, operand, workgroup.target),
                           tiling.sharedAlignment);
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
  return workgroup.map(tile, tiling.paths[operand].load,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(
                             b, convertElement(b, x[0], stored, rounded),
                             rounded, taken);
                       });
}

void SharedOperands::stage(const Step &step) {
  for (int operand : llvm::seq<int>(spec.holdsFirstOperand(), 2))
    stage(operand, step);
}

void SharedOperands::stage(int operand, const Step &step, Int enabled) {
  const MatmulTiling::OperandPath &path = tiling.paths[operand];
  const Access &access = spec.operands[operand];
  if (path.copy == CopyKind::Engine)
    return copyByTma(workgroup, operand, step, shared[operand]);
  if (path.copy == CopyKind::Direct)
    return workgroup.copy(access.source, workgroup.locate(access, step),
                          path.load, shared[operand]);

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

SmallVector<Value, 2> SharedOperands::loadScales(const Step &step, int slice) {
  if (!tiling.mma.isScaled)
    return {};
  Step start = step;
  start.back() = start.back() + slice * tiling.sliceDepth;
  SmallVector<Value, 2> tiles;
  for (auto [prologue, layout] :
       llvm::zip_equal(spec.prologues, tiling.layouts.scales)) {
    tiles.push_back(workgroup.load(prologue.inputs[0], layout, start));
    tiles.back().getDefiningOp<LoadOp>().setAhead(true);
  }
  return tiles;
}
