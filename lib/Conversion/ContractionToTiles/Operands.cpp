//===- Operands.cpp - Factors in shared memory ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Operands.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Operands::Operands(Workgroup &workgroup, const ProductTiling &tiling)
    : zeroPoints(workgroup, tiling), workgroup(workgroup), b(workgroup.b),
      contraction(workgroup.contraction), tiling(tiling) {
  const Target &target = workgroup.target;
  for (int factor : getFactors()) {
    const ProductTiling::Operand &operand = tiling.operands[factor];
    SharedLayout layout = operand.shared;
    if (tiling.multiplier.instruction.readsShared()) {
      setPanelSwizzle(layout);
    } else {
      SharedAccess reads(layout, tiling.layouts.operands[factor], operand.read);
      SharedAccess writes(layout, operand.load);
      bool isPacked = tiling.copies() && target.has(Feature::PackedCopy);
      findSwizzle(layout, target, reads, isPacked ? nullptr : &writes);
    }
    shared[factor] = AllocSharedOp::create(
        b, layout.getType(tiling.multiplier.getHeldType(factor)),
        tiling.sharedOffsets[factor]);
  }
}

LoadedStep Operands::load(const Step &step, Int enabled, bool staysWithinK) {
  LoadedStep tiles;
  for (int factor : getStagedFactors()) {
    const Layout &layout = tiling.operands[factor].load;
    tiles.push_back(workgroup.load(contraction.factors[factor], layout, step,
                                   enabled, staysWithinK));
    for (const Access &input :
         tiling.multiplier.getPrologue(contraction, factor).inputs)
      tiles.push_back(
          workgroup.loadCompact(input, layout, step, enabled, staysWithinK));
  }
  return tiles;
}

Value Operands::convert(int factor, Value tile) {
  Type stored = contraction.factors[factor].getElementType();
  Type rounded = tiling.multiplier.getComputeType(contraction, factor);
  Type operand = tiling.multiplier.getOperandType(factor);
  if (tiling.multiplier.getPrologue(contraction, factor).body)
    stored = rounded.isTF32() ? b.getF32Type() : rounded;
  if (tiling.multiplier.isFlipped[factor])
    stored = rounded = b.getI8Type();
  // A tf32 instruction truncates by itself.
  if (operand.isTF32()) {
    operand = b.getF32Type();
    rounded = rounded.isTF32() ? operand : rounded;
  }
  if (stored == rounded && rounded == operand)
    return tile;
  return workgroup.map(tile, tiling.operands[factor].load,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(
                             b, convertElement(b, x[0], stored, rounded),
                             rounded, operand);
                       });
}

void Operands::stage(ArrayRef<Value> tiles, const Step &step, bool staysWithinK,
                     Int buffer) {
  for (int factor : getStagedFactors()) {
    const Prologue &prologue =
        tiling.multiplier.getPrologue(contraction, factor);
    ArrayRef<Value> own = tiles.take_front(1 + prologue.inputs.size());
    tiles = tiles.drop_front(own.size());
    Value tile =
        prologue.body
            ? workgroup.applyPrologue(factor, own, tiling.operands[factor].load,
                                      step, staysWithinK)
            : own.front();
    tile = zeroPoints.prepare(factor, tile, step, staysWithinK);
    tile = convert(factor, tile);
    WriteSharedOp::create(b, tile, shared[factor], getNumber(buffer));
  }
}

int Operands::copy(const Step &step, Int enabled, bool staysWithinK,
                   Int buffer) {
  int count = 0;
  for (auto [to, factor, operand] :
       llvm::zip_equal(shared, contraction.factors, tiling.operands)) {
    if (operand.copy != CopyKind::Direct)
      continue;
    workgroup.copy(factor, operand.load, step, enabled, staysWithinK, to,
                   getNumber(buffer));
    count += operand.load.getRegisterCount() / operand.load.fragment;
  }
  return count;
}

Tiles Operands::read(Int buffer, int slice) {
  Tiles tiles;
  for (int factor : getFactors())
    tiles[factor] =
        ReadSharedOp::create(b,
                             tiling.layouts.operands[factor].getType(
                                 tiling.multiplier.getHeldType(factor)),
                             tiling.operands[factor].read, shared[factor],
                             getNumber(buffer), slice * tiling.sliceDepth);
  return tiles;
}

LoadedStep Operands::loadScales(const Step &step, Int enabled) {
  LoadedStep tiles;

  for (int k = 0; k < tiling.tile[2]; k += tiling.sliceDepth) {
    Step slice = step;
    slice.back() = slice.back() + k;
    for (auto [prologue, layout] :
         llvm::zip_equal(contraction.prologues, tiling.layouts.scales))
      tiles.push_back(
          workgroup.load(prologue.inputs[0], layout, slice, enabled));
  }
  return tiles;
}
