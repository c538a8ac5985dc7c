//===- TileBuilder.cpp - Emitting a workgroup's program -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Wave/IR/TileBuilder.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

WindowAttr TileBuilder::getWindow(const TileAddress &address) const {
  MLIRContext *context = b.getContext();
  return WindowAttr::get(context, address.sides[0], address.sides[1],
                         kernel::AxesAttr::get(context, address.axes),
                         kernel::ViewAttr::get(context, address.view),
                         address.width);
}

static RankedTensorType getTileType(Value buffer, const TileAddress &address,
                                    const Layout &layout) {
  Type element = cast<plan::BufferType>(buffer.getType()).getElementType();
  return layout.getType(address.countsPairs ? getHeldType(element)
                                            : getSignlessType(element));
}

void TileBuilder::copy(Value buffer, const TileAddress &address,
                       const Layout &layout, Value shared, CopyMode mode,
                       Int enabled, Value multicast) {
  createAccess<AsyncCopyOp>(
      address, layout, buffer, enabled.getBool(b), shared, getFirstBuffer(),
      getTileType(buffer, address, layout), mode, multicast);
}

Value TileBuilder::load(Value buffer, const TileAddress &address,
                        const Layout &layout, Int enabled) {
  Type type = getTileType(buffer, address, layout);
  return createAccess<LoadOp>(address, layout, type, buffer, enabled.getBool(b),
                              /*ahead=*/false);
}

Value TileBuilder::iota(const TileAddress &address, const Layout &layout) {
  Type type = layout.getType(b.getI64Type());
  return createAccess<IotaOp>(address, layout, type);
}

Value TileBuilder::fill(Value tile, Value scalar, const TileAddress &address) {
  return createAccess<FillOp>(address, Layout(tile.getType()), tile, scalar);
}

void TileBuilder::store(Value tile, Value buffer, const TileAddress &address,
                        std::optional<FoldKind> atomic) {
  createAccess<StoreOp>(address, Layout(tile.getType()), tile, buffer,
                        atomic ? b.getAttr<FoldKindAttr>(*atomic) : nullptr);
}

Value TileBuilder::map(ValueRange tiles, const Layout &layout,
                       BodyBuilder buildBody) {
  auto op = wave::MapOp::create(b, layout.getType(b.getI32Type()), tiles);
  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&op.getBodyRegion());
  for (Value tile : tiles)
    body->addArgument(getElementTypeOrSelf(tile), b.getLoc());
  Value element = buildBody(b, body->getArguments());
  wave::YieldOp::create(b, element);
  op.getResult().setType(layout.getType(element.getType()));
  return op;
}

Value TileBuilder::splat(const Layout &layout, TypedAttr value) {
  return map({}, layout, [&](ImplicitLocOpBuilder &b, ValueRange) -> Value {
    return arith::ConstantOp::create(b, value);
  });
}

Value TileBuilder::broadcast(Value tile, const Layout &layout) {
  Type type = layout.getType(getElementTypeOrSelf(tile));
  return type == tile.getType() ? tile : BroadcastOp::create(b, type, tile);
}

Value TileBuilder::allocate(SharedType type, int alignment) {
  return AllocSharedOp::create(b, type, alignment, /*offset=*/IntegerAttr());
}

void TileBuilder::produce(bool isAhead, function_ref<void()> buildBody) {
  auto op = ProduceOp::create(b, isAhead);
  OpBuilder::InsertionGuard restore(b);
  b.createBlock(&op.getBodyRegion());
  buildBody();
}

Operation *TileBuilder::loop(Range range, ArrayRef<Value *> tiles,
                             ArrayRef<Int *> counters,
                             function_ref<void(Int)> buildBody) {
  auto pack = [&] {
    SmallVector<Value> values(llvm::make_pointee_range(tiles));
    for (Int *counter : counters)
      values.push_back(counter->get(b, indexType));
    return values;
  };
  auto unpack = [&](ValueRange values) {
    for (auto [tile, value] : llvm::zip(tiles, values))
      *tile = value;
    for (auto [counter, value] :
         llvm::zip_equal(counters, values.drop_front(tiles.size())))
      *counter = Int(b, value);
  };

  Value begin = range.begin.get(b, indexType),
        end = range.end.get(b, indexType);
  Value stride = range.stride.get(b, indexType);
  auto op = scf::ForOp::create(b, begin, end, stride, pack(),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToEnd(op.getBody());
  unpack(op.getRegionIterArgs());
  buildBody(Int(b, op.getInductionVar()));
  scf::YieldOp::create(b, pack());
  b.setInsertionPointAfter(op);
  unpack(op.getResults());
  return op;
}

void TileBuilder::branch(Int condition, MutableArrayRef<Value> tiles,
                         function_ref<void()> buildBody) {
  if (condition.is(1))
    return buildBody();
  auto op =
      scf::IfOp::create(b, ValueRange(tiles).getTypes(), condition.getBool(b),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  b.setInsertionPointToEnd(op.elseBlock());
  scf::YieldOp::create(b, tiles);
  b.setInsertionPointToEnd(op.thenBlock());
  buildBody();
  scf::YieldOp::create(b, tiles);
  b.setInsertionPointAfter(op);
  llvm::copy(op.getResults(), tiles.begin());
}

Int TileBuilder::getThread() {
  return Int(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x))
      .castTo(b.getI32Type());
}
