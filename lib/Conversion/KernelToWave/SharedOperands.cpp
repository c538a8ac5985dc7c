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
  const Target &target = workgroup.target;
  for (int operand : getOperands()) {
    const MatmulTiling::OperandPath &path = tiling.paths[operand];
    SharedLayout layout = path.shared;
    if (tiling.mma.instruction.readsShared()) {
      wave::setPanelSwizzle(layout);
    } else {
      SharedAccess reads(layout, tiling.layouts.operands[operand], path.read);
      SharedAccess writes(layout, path.load);
      bool isPacked = tiling.copies() && target.has(Feature::DirectToLds);
      wave::findSwizzle(layout, target, reads, isPacked ? nullptr : &writes);
    }
    shared[operand] =
        workgroup.allocate(layout.getType(tiling.mma.getHeldType(operand)),
                           tiling.sharedAlignment);
  }
}

LoadedStep SharedOperands::load(const Step &step, Int enabled,
                                bool staysWithinK) {
  LoadedStep tiles;
  for (int operand : getStagedOperands()) {
    const Layout &layout = tiling.paths[operand].load;
    tiles.push_back(workgroup.load(spec.operands[operand], layout, step,
                                   enabled, staysWithinK));
    for (const Access &input : tiling.mma.getPrologue(spec, operand).inputs)
      tiles.push_back(
          workgroup.loadCompact(input, layout, step, enabled, staysWithinK));
  }
  return tiles;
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

void SharedOperands::stage(ArrayRef<Value> tiles, const Step &step,
                           bool staysWithinK, Int buffer) {
  for (int operand : getStagedOperands()) {
    const ScalarRegion &prologue = tiling.mma.getPrologue(spec, operand);
    ArrayRef<Value> own = tiles.take_front(1 + prologue.inputs.size());
    tiles = tiles.drop_front(own.size());
    Value tile =
        prologue.body
            ? workgroup.applyPrologue(operand, own, tiling.paths[operand].load,
                                      step, staysWithinK)
            : own.front();
    tile = zeroPoints.prepare(operand, tile, step, staysWithinK);
    tile = convert(operand, tile);
    StoreSharedOp::create(b, tile, shared[operand], getNumber(buffer));
  }
}

int SharedOperands::copy(const Step &step, Int enabled, bool staysWithinK,
                         Int buffer) {
  int count = 0;
  for (auto [to, operand, path] :
       llvm::zip_equal(shared, spec.operands, tiling.paths)) {
    if (path.copy != CopyKind::Direct)
      continue;
    workgroup.copy(operand, path.load, step, enabled, staysWithinK, to,
                   getNumber(buffer));
    count += path.load.getRegisterCount() / path.load.fragment;
  }
  return count;
}

Tiles SharedOperands::read(Int buffer, int slice) {
  Tiles tiles;
  for (int operand : getOperands())
    tiles[operand] =
        LoadSharedOp::create(b,
                             tiling.layouts.operands[operand].getType(
                                 tiling.mma.getHeldType(operand)),
                             tiling.paths[operand].read, shared[operand],
                             getNumber(buffer), slice * tiling.sliceDepth);
  return tiles;
}

LoadedStep SharedOperands::loadScales(const Step &step, Int enabled) {
  LoadedStep tiles;

  for (int k = 0; k < tiling.tile[2]; k += tiling.sliceDepth) {
    Step slice = step;
    slice.back() = slice.back() + k;
    for (auto [prologue, layout] :
         llvm::zip_equal(spec.prologues, tiling.layouts.scales))
      tiles.push_back(
          workgroup.load(prologue.inputs[0], layout, slice, enabled));
  }
  return tiles;
}
