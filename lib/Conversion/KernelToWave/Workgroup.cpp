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
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

Workgroup::Workgroup(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                     const Target &target, plan::KernelOp kernel)
    : TileBuilder(b, b.getIntegerType(spec.has64BitOffsets ? 64 : 32)),
      spec(spec), target(target), kernel(kernel),
      indices(b, kernel, spec.symbols, indexType), point(spec.axes.size()),
      keepsToGroup(spec.isStacked) {}

Workgroup::Workgroup(const Workgroup &other, const KernelSpec &spec)
    : Workgroup(other.b, spec, other.target, other.kernel) {
  point = other.point;
  origin = other.origin;
  rank = other.rank;
  ends = other.ends;
}

SmallVector<Int> Workgroup::getPoint(const Step &step) const {
  SmallVector<Int> result = point;
  for (auto [axis, digit] : llvm::zip(spec.getAxes(AxisKind::Step), step))
    result[axis] = digit;
  return result;
}

TileAddress Workgroup::locate(const View &view, std::array<AxisKind, 2> sides,
                              const Step &step, bool staysWithinK) const {
  TileAddress address;
  address.axes = spec.axes;
  address.symbols = spec.symbols;
  address.view = view;
  address.sides = sides;
  address.rows = spec.schedule.tile[getTileIndex(sides[0])];
  for (auto [axis, coordinate] : llvm::zip_equal(spec.axes, getPoint(step)))
    if (axis.isUniform())
      address.point.push_back(coordinate);
  for (auto [side, kind] : llvm::enumerate(sides)) {
    bool isK = kind == AxisKind::K;
    address.origin[side] = isK ? step.back() : origin[kind == AxisKind::N];
    if (isK ? !staysWithinK : keepsToGroup)
      address.ends[side] = ends[getTileIndex(kind)];
    address.inBounds[side] = !address.ends[side] &&
                             (spec.isWholeTiles(kind) || (isK && staysWithinK));
  }
  return address;
}

TileAddress Workgroup::locate(const Access &access, const Step &step,
                              bool staysWithinK) const {
  TileAddress address =
      locate(access.view, spec.getSides(access), step, staysWithinK);
  address.width = spec.getWidest(access);
  address.countsPairs = access.isPaired;
  return address;
}

TileAddress Workgroup::locateRows(const Access &output, AxisKind columns,
                                  const Step &step) const {
  TileAddress address = locate(output, step);
  for (unsigned axis : spec.getAxes(columns))
    address.axes[axis].extent = b.getAffineConstantExpr(1);
  if (address.sides[1] == columns)
    address.inBounds[1] = spec.schedule.tile[getTileIndex(columns)] == 1;
  return address;
}

Value Workgroup::load(const Access &access, const Layout &layout,
                      const Step &step, Int enabled, bool staysWithinK) {
  TileAddress address = locate(access, step, staysWithinK);
  return access.isIota() ? iota(address, layout)
                         : load(access.source, address, layout, enabled);
}

Value Workgroup::loadCompact(const Access &access, const Layout &layout,
                             const Step &step, Int enabled, bool staysWithinK) {
  return load(access, getCompactLayout(spec, access, layout), step, enabled,
              staysWithinK);
}

Value Workgroup::fill(Value tile, Value scalar, const Access &access,
                      const Step &step) {
  return fill(tile, scalar, locate(access, step));
}

void Workgroup::store(Value tile, const Access &output, const Step &step,
                      std::optional<FoldKind> atomic) {
  store(tile, output.source, locate(output, step), atomic);
}

Value Workgroup::clearOutsideGroup(Value acc) {
  if (spec.isStacked || (!ends[0] && !ends[1]))
    return acc;
  llvm::SaveAndRestore masked(keepsToGroup, true);
  return fill(acc, arith::ConstantOp::create(b, b.getZeroAttr(spec.accType)),
              spec.getOutput(), {});
}

Value Workgroup::mapSlice(Block &body, Value wanted, ValueRange sources,
                          ValueRange tiles, const Layout &layout) {
  return map(tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    IRMapping mapping;
    mapping.map(sources, elements);
    return inlineSlice(b, body, wanted, mapping).front();
  });
}

Value Workgroup::applyPrologue(int operand, ValueRange tiles,
                               const Layout &layout, const Step &step) {
  Value tile =
      map(tiles, layout, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        return inlineBody(b, *spec.prologues[operand].body, elements).front();
      });
  const Access &access = spec.operands[operand];
  TileAddress address = locate(access, step);
  // Only padding and the end of k must be zero. No result needs further rows.
  if (!isBounded(access.view)) {
    if (spec.isWholeTiles(AxisKind::K))
      return tile;
    address.inBounds[0] = true;
    address.ends[0].reset();
    address.rows = INT_MAX;
  }
  return fill(
      tile,
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(tile))),
      address);
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

Steps::Steps(Workgroup &workgroup)
    : workgroup(workgroup), tileK(workgroup.spec.schedule.tile[2]) {
  const KernelSpec &spec = workgroup.spec;
  for (unsigned axis : spec.getAxes(AxisKind::Step))
    extents.push_back(spec.axes[axis].extent);
  extents.push_back(spec.getExtent(AxisKind::K).ceilDiv(tileK));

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
  for (unsigned axis : spec.getAxes(AxisKind::Split)) {
    // The first parts take one step more than the others.
    auto [share, rest] =
        workgroup.indices.divide(total, spec.axes[axis].extent);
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
