//===- Workgroup.cpp - Tile ops and steps ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Workgroup::Workgroup(ImplicitLocOpBuilder &b, const Contraction &contraction,
                     plan::KernelOp kernel)
    : b(b), contraction(contraction),
      indices(b, kernel, contraction.symbols,
              b.getIntegerType(contraction.isFar ? 64 : 32)),
      point(contraction.axes.size()) {}

template <typename OpTy, typename... Args>
OpTy Workgroup::createAccess(const Access &access, const Step &step,
                             bool staysWithinK, Args... args) {
  SmallVector<Int> position;
  const Int *digit = step.begin();
  for (auto [axis, coordinate] : llvm::zip_equal(contraction.axes, point))
    if (axis.isUniform())
      position.push_back(
          axis.kind == AxisKind::Step && !step.empty() ? *digit++ : coordinate);

  std::array<AxisKind, 2> sides = contraction.getSides(access);
  SmallVector<bool, 2> inBounds;
  for (AxisKind kind : sides) {
    bool isK = kind == AxisKind::K;
    position.push_back(isK ? step.back() : origin[kind == AxisKind::N]);
    inBounds.push_back(contraction.isWholeTiles(kind) || (isK && staysWithinK));
  }

  MLIRContext *context = b.getContext();
  auto window = WindowAttr::get(context, sides[0], sides[1],
                                AxesAttr::get(context, contraction.axes),
                                ViewAttr::get(context, access.view));
  return OpTy::create(
      b, args..., window, contraction.symbols,
      llvm::map_to_vector(position,
                          [&](Int i) { return i.get(b, indices.type); }),
      inBounds);
}

Value Workgroup::load(const Access &access, const Layout &layout,
                      const Step &step, Int enabled, bool staysWithinK) {
  Type type = layout.getType(getSignlessType(access.getElementType()));
  return createAccess<LoadOp>(access, step, staysWithinK, type, access.source,
                              enabled.getBool(b));
}

Layout tile::getBroadcastLayout(const Contraction &contraction,
                                const Access &access, Layout layout) {
  for (auto [side, kind] : llvm::enumerate(contraction.getSides(access)))
    if (contraction.getSide(access, kind).isBroadcast)
      layout = layout.broadcast(side);
  return layout;
}

Value Workgroup::loadBroadcast(const Access &access, Layout layout) {
  return load(access,
              getBroadcastLayout(contraction, access, std::move(layout)));
}

Value Workgroup::fill(Value tile, Value scalar, const Access &access,
                      const Step &step, bool staysWithinK) {
  return createAccess<FillOp>(access, step, staysWithinK, tile, scalar);
}

void Workgroup::store(Value tile) {
  createAccess<StoreOp>(contraction.output, {}, /*staysWithinK=*/false, tile,
                        contraction.output.source, contraction.isAtomic);
}

Value Workgroup::map(ValueRange tiles, const Layout &layout,
                     BodyBuilder buildBody) {
  auto op = tile::MapOp::create(b, layout.getType(b.getI32Type()), tiles);
  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&op.getBodyRegion());
  for (Value tile : tiles)
    body->addArgument(getElementTypeOrSelf(tile), b.getLoc());
  Value element = buildBody(b, body->getArguments());
  tile::YieldOp::create(b, element);
  op.getResult().setType(layout.getType(element.getType()));
  return op;
}

Value Workgroup::splat(const Layout &layout, TypedAttr value) {
  return map({}, layout, [&](ImplicitLocOpBuilder &b, ValueRange) -> Value {
    return arith::ConstantOp::create(b, value);
  });
}

void Workgroup::loop(Int count, SmallVectorImpl<Value> &carried, Step &step,
                     function_ref<void(Int)> buildBody) {
  auto pack = [&] {
    SmallVector<Value> values(carried.begin(), carried.end());
    for (Int digit : step)
      values.push_back(digit.get(b, indices.type));
    return values;
  };
  auto unpack = [&](ValueRange values) {
    llvm::copy(values.take_front(carried.size()), carried.begin());
    for (auto [digit, value] :
         llvm::zip_equal(step, values.take_back(step.size())))
      digit = Int(b, value);
  };

  Value zero = Int(0).get(b, indices.type), one = Int(1).get(b, indices.type);
  Value end = count.get(b, indices.type);
  auto op = scf::ForOp::create(b, zero, end, one, pack());
  b.setInsertionPointToEnd(op.getBody());
  unpack(op.getRegionIterArgs());
  buildBody(Int(b, op.getInductionVar()));
  scf::YieldOp::create(b, pack());
  b.setInsertionPointAfter(op);
  unpack(op.getResults());
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

Steps::Steps(Workgroup &workgroup)
    : workgroup(workgroup), tileK(workgroup.contraction.schedule.getTile()[2]) {
  const Contraction &contraction = workgroup.contraction;
  for (unsigned axis : contraction.getAxes(AxisKind::Step))
    extents.push_back(contraction.axes[axis].extent);
  extents.push_back(contraction.getExtent(AxisKind::K).ceilDiv(tileK));

  total = 1;
  for (AffineExpr extent : extents) {
    Int value = workgroup.indices.evaluate(extent, workgroup.point);
    total = total * (extent.isSymbolicOrConstant() ? value : max(value, 0));
  }
  count = total;
  for (unsigned axis : contraction.getAxes(AxisKind::Split)) {
    // The first parts take one step more than the others.
    auto [share, rest] =
        workgroup.indices.divide(total, contraction.axes[axis].extent);
    Int part = workgroup.point[axis];
    begin = part * share + min(part, rest);
    count = share + select(isLess(part, rest), 1, 0, workgroup.indices.type);
  }
}

Step Steps::getStep(Int number) {
  Step step = workgroup.indices.split(number, extents, workgroup.point);
  step.back() = step.back() * tileK;
  return step;
}

Step Steps::getNext(Step step) {
  if (step.size() == 1)
    return {step.front() + tileK};
  Int carries = 1;
  for (size_t i : llvm::reverse(llvm::seq(step.size()))) {
    if (extents[i] == 1)
      continue;
    int unit = i + 1 == step.size() ? tileK : 1;
    Int end = workgroup.indices.evaluate(extents[i], workgroup.point) * unit;
    Int next = step[i] + select(carries, unit, 0, workgroup.indices.type);
    carries = isAtMost(end, next);
    step[i] = select(carries, 0, next, workgroup.indices.type);
  }
  return step;
}

//===----------------------------------------------------------------------===//
// Write-back
//===----------------------------------------------------------------------===//

void tile::buildWriteBack(Workgroup &workgroup, Value sum, const Layout &layout,
                          int fastSide, Block &epilogue) {
  // Inputs are loaded together so that their latencies overlap, but in slices
  // where they would not fit beside the sums.
  constexpr int kInputRegisters = 48;
  const Contraction &contraction = workgroup.contraction;
  int bytes = 0;
  for (const Access &input : contraction.inputs)
    bytes += getBroadcastLayout(contraction, input, layout).getRegisterCount() *
             input.getElementBytes();
  int slowSide = 1 - fastSide, slices = 1;
  ArrayRef<Digit> digits = layout.sides[slowSide];
  int most = !digits.empty() && digits.back().owner == Digit::Register
                 ? digits.back().size
                 : 1;
  while (slices < most &&
         (most % slices || bytes / 4 > slices * kInputRegisters))
    ++slices;

  Layout sliceLayout = layout.slice(slowSide, slices);
  int extent = sliceLayout.getShape()[slowSide];
  Int start = workgroup.origin[slowSide];
  for (int slice : llvm::seq(slices)) {
    Point offset = {0, 0};
    offset[slowSide] = slice * extent;
    workgroup.origin[slowSide] = start + offset[slowSide];

    SmallVector<Value> tiles;
    if (sum)
      tiles.push_back(slices == 1 ? sum
                                  : SliceOp::create(workgroup.b,
                                                    sliceLayout.getType(
                                                        contraction.sumType),
                                                    sum, offset));
    for (const Access &input : contraction.inputs)
      tiles.push_back(workgroup.loadBroadcast(input, sliceLayout));
    workgroup.store(workgroup.map(
        tiles, sliceLayout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          return inlineBody(b, epilogue, elements);
        }));
  }
  workgroup.origin[slowSide] = start;
}
