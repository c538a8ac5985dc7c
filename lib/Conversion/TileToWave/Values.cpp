//===- Values.cpp - Scalars and tiles on demand ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;
using wave::Layout;

void Lowering::emitIn(Block *block, function_ref<void()> build) {
  Block *target = targets.at(block), *present = b.getInsertionBlock();
  OpBuilder::InsertionGuard restore(b);
  if (present != target)
    b.setInsertionPoint(target->findAncestorOpInBlock(*present->getParentOp()));
  llvm::SaveAndRestore outside(producing, static_cast<Block *>(nullptr));
  build();
}

/// Copies an elementwise op as one on the scalars of `mapping`.
static void cloneAsScalar(ImplicitLocOpBuilder &b, Operation *op,
                          IRMapping &mapping) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isTile(constant.getType())) {
    auto value =
        cast<SplatElementsAttr>(constant.getValue()).getSplatValue<TypedAttr>();
    return mapping.map(constant.getResult(),
                       arith::ConstantOp::create(b, value));
  }
  if (auto power = dyn_cast<math::Exp2Op>(op);
      power && getElementTypeOrSelf(power.getType()).isF32() &&
      bitEnumContainsAll(power.getFastmath(), arith::FastMathFlags::afn))
    return mapping.map(
        power.getResult(),
        kernel::FastExp2Op::create(b, op->getLoc(), b.getF32Type(),
                                   mapping.lookup(power.getOperand())));
  for (Value result : b.clone(*op, mapping)->getResults())
    result.setType(getElementTypeOrSelf(result));
}

Value Lowering::getScalar(Value value) {
  if (Value known = scalars.lookupOrNull(value))
    return known;
  emitIn(value.getParentBlock(), [&] {
    Operation *op = value.getDefiningOp();
    if (AffineExpr extent = dataflow.getDim(value))
      return scalars.map(value, workgroup.indices.evaluate(extent).getIndex(b));
    if (auto access = dyn_cast<AccessOpInterface>(op))
      return scalars.map(value,
                         wave::ExtractOp::create(b, load(access, Layout())));
    for (Value input : op->getOperands())
      getScalar(input);
    cloneAsScalar(b, op, scalars);
  });
  return scalars.lookup(value);
}

Value Lowering::get(Value tile, const Layout &layout) {
  std::pair<Value, Type> key(tile, layout.getType(getElementTypeOrSelf(tile)));
  bool isProduced = tile.getParentBlock() == producing;
  Value result = (isProduced ? produced : tiles).lookup(key);
  if (result)
    return result;
  auto build = [&] {
    Location before = b.getLoc();
    b.setLoc(tile.getLoc());
    const Layout *anchor = layouts.getAnchor(tile);
    result = anchor && *anchor != layout
                 ? convert(getWhole(tile, *anchor), layout, tile)
                 : compute(tile, layout);
    b.setLoc(before);
  };
  if (isProduced)
    build();
  else
    emitIn(tile.getParentBlock(), build);
  return (isProduced ? produced : tiles)[key] = result;
}

Value Lowering::compute(Value tile, const Layout &layout) {
  return TypeSwitch<Operation *, Value>(tile.getDefiningOp())
      .Case([&](AccessOpInterface access) { return load(access, layout); })
      .Case([&](TransposeOp op) {
        return transpose(get(op.getTile(), layout.transpose()));
      })
      .Case([&](IotaOp op) {
        int side = op.getSide();
        wave::TileAddress address;
        address.axes = {{side ? AxisKind::N : AxisKind::M,
                         b.getAffineConstantExpr(layout.getShape()[side])}};
        address.view = {
            {b.getAffineDimExpr(0), {}, b.getAffineConstantExpr(1)}};
        address.inBounds = {true, true};
        Layout line = layout.collapse(1 - side);
        return workgroup.map(workgroup.iota(address, line), line,
                             [](ImplicitLocOpBuilder &b, ValueRange x) {
                               return Int(b, x[0]).get(b, b.getI32Type());
                             });
      })
      .Case([&](BroadcastOp op) {
        Value source = op.getSource();
        if (!isTile(source.getType()))
          return computeElementwise(tile, layout);
        Layout line = layout, repeated = layout;
        for (int side : {0, 1}) {
          if (ranges.getShape(source)[side] == 1) {
            line = line.drop(side);
            repeated = repeated.collapse(side);
          }
        }
        return workgroup.broadcast(get(source, line), repeated);
      })
      .Default([&](Operation *) {
        Value rescaled = computeRescaled(tile, layout);
        return rescaled ? rescaled : computeElementwise(tile, layout);
      });
}

Value Lowering::computeRescaled(Value tile, const Layout &layout) {
  auto product = tile.getDefiningOp<arith::MulFOp>();
  auto user = tile.hasOneUse() ? dyn_cast<MmaOp>(*tile.user_begin()) : nullptr;
  // wgmma leaves the vector ALU time enough, and ptxas takes a branch badly.
  if (!product || !user || user.getAcc() != tile ||
      layouts.whole.mma.instruction.readsShared() ||
      !isa<BlockArgument>(product.getLhs()))
    return nullptr;
  auto factors = product.getRhs().getDefiningOp<BroadcastOp>();
  if (!factors || ranges.getShape(factors.getSource())[1] != 1 ||
      !layouts.getAnchor(factors.getSource()))
    return nullptr;
  Value acc = getWhole(product.getLhs(), layout);
  return wave::RescaleOp::create(
      b, acc, workgroup.broadcast(get(factors, layout), layout.collapse(1)));
}

/// One map takes all the ops that only `tile` needs. Masks are computed again
/// for each user, since a tile would pack them into bytes.
Value Lowering::computeElementwise(Value tile, const Layout &layout) {
  SetVector<Operation *> ops;
  SetVector<Value> inputs;
  IRMapping mapping;
  auto visit = [&](auto &self, Value value) -> void {
    if (!isTile(value.getType()))
      return mapping.map(value, getScalar(value));
    Operation *op = value.getDefiningOp();
    if (auto splat = dyn_cast_if_present<BroadcastOp>(op);
        splat && !isTile(splat.getSource().getType()))
      return mapping.map(value, getScalar(splat.getSource()));
    if (ops.contains(op))
      return;
    const Layout *anchor = layouts.getAnchor(value);
    bool isCheap =
        op && (op->hasOneUse() || getElementTypeOrSelf(value).isInteger(1));
    bool isFused = isCheap && isElementwise(op) &&
                   op->getBlock() == tile.getParentBlock() &&
                   (!anchor || *anchor == layout);
    if (value != tile && !isa_and_present<arith::ConstantOp>(op) && !isFused)
      return (void)inputs.insert(value);
    for (Value input : op->getOperands())
      self(self, input);
    ops.insert(op);
  };
  visit(visit, tile);

  auto sources = llvm::map_to_vector(
      inputs, [&](Value input) { return get(input, layout); });
  Layout compact = layout;
  for (int side : {0, 1})
    if (llvm::all_of(sources, [&](Value source) {
          Layout own(source.getType());
          return own.collapse(side).getRegisterCount() ==
                 own.getRegisterCount();
        }))
      compact = compact.collapse(side);
  return workgroup.map(sources, compact,
                       [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                         mapping.map(inputs, elements);
                         for (Operation *op : ops)
                           cloneAsScalar(b, op, mapping);
                         return mapping.lookup(tile);
                       });
}

Value Lowering::getScratch(int bytes) {
  scratchBytes = std::max(scratchBytes, std::min(bytes, layouts.scratchBytes));
  return scratch;
}

/// `source` is the user's tile, if it has one.
Value Lowering::convert(Value tile, const Layout &layout, Value source) {
  Layout from(tile.getType());
  Type element = getElementTypeOrSelf(tile);
  Value memory;
  if (!from.covers(layout)) {
    int bytes = wave::ScratchImage(from, layout, plan::getStorageBytes(element))
                    .getBytes();
    memory = getScratch(bytes);
    kernel::TilesOp op = dataflow.op;
    if (source && !llvm::is_contained(ranges.getShape(source), 1) &&
        !op.getVariantAttr().getFallback())
      emitRemark(source.getLoc(), "this tile is needed in another layout, so ")
          << bytes << " bytes pass through shared memory, between "
          << 2 * llvm::divideCeil(bytes, layouts.scratchBytes) << " barriers";
  }
  return wave::ConvertLayoutOp::create(b, layout.getType(element), tile,
                                       memory);
}

Value Lowering::transpose(Value tile, bool condition) {
  if (!condition)
    return tile;
  if (auto op = tile.getDefiningOp<wave::TransposeOp>())
    return op.getTile();
  return wave::TransposeOp::create(
      b, Layout(tile.getType()).transpose().getType(getElementTypeOrSelf(tile)),
      tile);
}

Value Lowering::mask(Value tile, int side, int extent, TypedAttr scalar) {
  if (Layout(tile.getType()).getShape()[side] <= extent)
    return tile;
  wave::TileAddress address;
  address.axes = {
      {side ? AxisKind::N : AxisKind::M, b.getAffineConstantExpr(extent)}};
  address.inBounds = {side != 0, side != 1};
  return workgroup.fill(tile, arith::ConstantOp::create(b, scalar), address);
}
