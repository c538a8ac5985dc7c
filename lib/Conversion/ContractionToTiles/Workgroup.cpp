//===- Workgroup.cpp - Tile ops and steps ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Workgroup.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Workgroup::Workgroup(ImplicitLocOpBuilder &b, const Contraction &contraction,
                     const Target &target, plan::KernelOp kernel)
    : b(b), contraction(contraction), target(target), kernel(kernel),
      indices(b, kernel, contraction.symbols,
              b.getIntegerType(contraction.isFar ? 64 : 32)),
      point(contraction.axes.size()), keepsToGroup(contraction.isStacked) {}

Workgroup::Workgroup(const Workgroup &other, const Contraction &contraction)
    : Workgroup(other.b, contraction, other.target, other.kernel) {
  point = other.point;
  origin = other.origin;
}

Int Workgroup::getThread() {
  return Int(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x))
      .castTo(b.getI32Type());
}

SmallVector<Int> Workgroup::getPoint(const Step &step) const {
  SmallVector<Int> result = point;
  for (auto [axis, digit] :
       llvm::zip(contraction.getAxes(AxisKind::Step), step))
    result[axis] = digit;
  return result;
}

template <typename OpTy, typename... Args>
OpTy Workgroup::createAccess(const Access &access, const Layout &layout,
                             const Step &step, bool staysWithinK,
                             Args... args) {
  SmallVector<Int> position;
  for (auto [axis, coordinate] :
       llvm::zip_equal(contraction.axes, getPoint(step)))
    if (axis.isUniform())
      position.push_back(coordinate);

  std::array<AxisKind, 2> sides = contraction.getSides(access);
  SmallVector<bool, 2> inBounds;
  SmallVector<Value, 2> cuts;
  for (AxisKind kind : sides) {
    bool isK = kind == AxisKind::K;
    position.push_back(isK ? step.back() : origin[kind == AxisKind::N]);
    const std::optional<Int> &end = ends[getTileIndex(kind)];
    bool isCut = end && (isK ? !staysWithinK : keepsToGroup);
    cuts.push_back(isCut ? end->get(b, indices.type) : Value());
    inBounds.push_back(
        !isCut && (contraction.isWholeTiles(kind) || (isK && staysWithinK)));
  }

  MLIRContext *context = b.getContext();
  auto window = WindowAttr::get(
      context, sides[0], sides[1], AxesAttr::get(context, contraction.axes),
      ViewAttr::get(context, access.view), contraction.getWidest(access));
  int wanted = contraction.schedule.tile[getTileIndex(sides[0])];
  return OpTy::create(
      b, args..., window, contraction.symbols,
      llvm::map_to_vector(position,
                          [&](Int i) { return i.get(b, indices.type); }),
      cuts[0], cuts[1], inBounds,
      layout.getShape()[0] > wanted ? b.getI32IntegerAttr(wanted) : nullptr);
}

Value Workgroup::load(const Access &access, const Layout &layout,
                      const Step &step, Int enabled, bool staysWithinK) {
  Type type = layout.getType(getSignlessType(access.getElementType()));
  if (access.isCounting())
    return createAccess<OffsetsOp>(access, layout, step, staysWithinK, type);
  return createAccess<LoadOp>(access, layout, step, staysWithinK, type,
                              access.source, enabled.getBool(b));
}

void Workgroup::copy(const Access &access, const Layout &layout,
                     const Step &step, Int enabled, bool staysWithinK,
                     Value shared, Value buffer) {
  createAccess<CopyOp>(access, layout, step, staysWithinK, access.source,
                       enabled.getBool(b), shared, buffer,
                       layout.getType(getSignlessType(access.getElementType())),
                       target.has(Feature::PackedCopy));
}

Value Workgroup::loadCompact(const Access &access, const Layout &layout,
                             const Step &step, Int enabled, bool staysWithinK) {
  return load(access, getCompactLayout(contraction, access, layout), step,
              enabled, staysWithinK);
}

Value Workgroup::fill(Value tile, Value scalar, const Access &access,
                      const Step &step, bool staysWithinK) {
  return createAccess<FillOp>(access, Layout(tile.getType()), step,
                              staysWithinK, tile, scalar);
}

void Workgroup::store(Value tile, const Access &output, const Step &step,
                      std::optional<FoldKind> atomic) {
  createAccess<StoreOp>(output, Layout(tile.getType()), step,
                        /*staysWithinK=*/false, tile, output.source,
                        atomic ? b.getAttr<FoldKindAttr>(*atomic) : nullptr);
}

Value Workgroup::clearOutsideGroup(Value sum) {
  if (contraction.isStacked || (!ends[0] && !ends[1]))
    return sum;
  llvm::SaveAndRestore masked(keepsToGroup, true);
  return fill(sum,
              arith::ConstantOp::create(b, b.getZeroAttr(contraction.sumType)),
              contraction.getOutput(), {});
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

Value Workgroup::mapSlice(Block &body, Value wanted, ValueRange sources,
                          ValueRange tiles, const Layout &layout) {
  return map(tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    IRMapping mapping;
    mapping.map(sources, elements);
    return inlineSlice(b, body, wanted, mapping).front();
  });
}

Value Workgroup::applyPrologue(int factor, ValueRange tiles,
                               const Layout &layout, const Step &step,
                               bool staysWithinK) {
  Value tile =
      map(tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        return inlineBody(b, *contraction.prologues[factor].body, elements)
            .front();
      });
  const Access &access = contraction.factors[factor];
  if (!isBounded(access.view) &&
      (staysWithinK || contraction.isWholeTiles(AxisKind::K)))
    return tile;
  return fill(
      tile,
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(tile))),
      access, step, staysWithinK);
}

Value Workgroup::splat(const Layout &layout, TypedAttr value) {
  return map({}, layout, [&](ImplicitLocOpBuilder &b, ValueRange) -> Value {
    return arith::ConstantOp::create(b, value);
  });
}

Operation *Workgroup::loop(Range range, ArrayRef<Value *> tiles,
                           ArrayRef<Int *> counters,
                           function_ref<void(Int)> buildBody) {
  auto pack = [&] {
    SmallVector<Value> values(llvm::make_pointee_range(tiles));
    for (Int *counter : counters)
      values.push_back(counter->get(b, indices.type));
    return values;
  };
  auto unpack = [&](ValueRange values) {
    for (auto [tile, value] : llvm::zip(tiles, values))
      *tile = value;
    for (auto [counter, value] :
         llvm::zip_equal(counters, values.drop_front(tiles.size())))
      *counter = Int(b, value);
  };

  Value begin = range.begin.get(b, indices.type),
        end = range.end.get(b, indices.type);
  Value stride = range.stride.get(b, indices.type);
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

void Workgroup::branch(Int condition, MutableArrayRef<Value> tiles,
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

void Workgroup::divideWaves(int threads, function_ref<void()> buildFirst,
                            function_ref<void()> buildRest) {
  Int leader(b, UniformOp::create(b, getThread().get(b, b.getI32Type())));
  auto op = scf::IfOp::create(b, isLess(leader, threads).getBool(b),
                              /*withElseRegion=*/true);
  b.setInsertionPointToStart(op.thenBlock());
  buildFirst();
  b.setInsertionPointToStart(op.elseBlock());
  buildRest();
  b.setInsertionPointAfter(op);
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

Steps::Steps(Workgroup &workgroup)
    : workgroup(workgroup), tileK(workgroup.contraction.schedule.tile[2]) {
  const Contraction &contraction = workgroup.contraction;
  for (unsigned axis : contraction.getAxes(AxisKind::Step))
    extents.push_back(contraction.axes[axis].extent);
  extents.push_back(contraction.getExtent(AxisKind::K).ceilDiv(tileK));

  total = 1;
  for (AffineExpr extent : extents) {
    Int value = workgroup.indices.evaluate(extent, workgroup.point);
    total = total * (extent.isSymbolicOrConstant() ? value : max(value, 0));
  }
  if (workgroup.ends[2])
    total = ceilDiv(*workgroup.ends[2], tileK);
  count = total = select(workgroup.isEmpty, 0, total, workgroup.indices.type);
  if (workgroup.steps) {
    begin = min(workgroup.steps->begin, total);
    count = min(workgroup.steps->end, total) - begin;
    return;
  }
  for (unsigned axis : contraction.getAxes(AxisKind::Split)) {
    // The first parts take one step more than the others.
    auto [share, rest] =
        workgroup.indices.divide(total, contraction.axes[axis].extent);
    Int part = workgroup.point[axis];
    begin = part * share;
    count = share;
    if (rest.is(0))
      continue;
    begin = begin + min(part, rest);
    count = count + select(isLess(part, rest), 1, 0, workgroup.indices.type);
  }
}

Steps Steps::getAll() const {
  Steps all = *this;
  all.begin = 0;
  all.count = total;
  return all;
}

Step Steps::getStep(Int number) {
  Step step = workgroup.indices.split(number, extents, workgroup.point);
  step.back() = step.back() * tileK;
  return step;
}

void Steps::advance(Step &step) {
  if (step.size() == 1) {
    step.front() = step.front() + tileK;
    return;
  }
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
}
