//===- ScheduleTiles.cpp - Variants of users' kernels ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"
#include "Candidates.h"

namespace mlir::ck::tile {
#define GEN_PASS_DEF_SCHEDULETILESPASS
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::ck::tile

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::Coordinate;
using kernel::KernelSpec;
using kernel::Schedule;
using kernel::TilesOp;

/// The grid and the tensors of `op`, in the form that other kernels have.
static KernelSpec getSpec(TilesOp op) {
  KernelSpec spec(op.getContext());
  spec.symbols = op.getSymbols();
  llvm::append_range(spec.axes, op.getAxes().getAxes());
  auto views = op.getViews().getAsRange<kernel::ViewAttr>().begin();
  for (Value source : op.getSources())
    if (isa<plan::BufferType>(source.getType()))
      spec.inputs.push_back(
          {source, kernel::View((*views++).getCoordinates())});
  return spec;
}

/// A copy of `op` with the grid, the views and the variant of `spec`.
static TilesOp createVariant(ImplicitLocOpBuilder &b, TilesOp op,
                             const KernelSpec &spec) {
  auto copy = cast<TilesOp>(b.clone(*op));
  copy.getSymbolsMutable().assign(spec.symbols);
  copy.setAxesAttr(b.getAttr<kernel::AxesAttr>(spec.axes));
  copy.setViewsAttr(b.getArrayAttr(llvm::map_to_vector(
      spec.inputs, [&](const kernel::Access &access) -> Attribute {
        return b.getAttr<kernel::ViewAttr>(access.view);
      })));
  copy.setVariantAttr(b.getAttr<kernel::VariantAttr>(
      spec.alignment, spec.has64BitOffsets ? 64 : 32, spec.isFallback));
  return copy;
}

/// Assumes what lets every tensor take the widest accesses, and returns whether
/// that is so.
static Int assumeWideAccesses(ImplicitLocOpBuilder &b, TilesOp op,
                              KernelSpec &spec, const Target &target) {
  Int holds = 1;
  auto replace = [&](AffineExpr symbol, AffineExpr value) {
    spec.transform(
        [&](AffineExpr expr) { return expr.replace(symbol, value); });
  };
  llvm::SmallMapVector<AffineExpr, int, 4> multiples;
  kernel::Access *next = spec.inputs.begin();
  for (auto [position, source] : llvm::enumerate(op.getSources())) {
    if (!isa<plan::BufferType>(source.getType()))
      continue;
    kernel::Access &tensor = *next++;
    if (llvm::is_contained(op.getUnaligned(), position))
      continue;
    if (spec.alignment)
      holds = holds && plan::isAligned(b, tensor.source);
    auto isContiguous = [](const Coordinate &c) { return c.stride == 1; };
    if (!tensor.view.empty() && llvm::none_of(tensor.view, isContiguous) &&
        isa<AffineSymbolExpr>(tensor.view.back().stride)) {
      AffineExpr stride = tensor.view.back().stride;
      holds = holds && isEqual(spec.evaluate(b, stride), 1);
      replace(stride, b.getAffineConstantExpr(1));
    }
    for (const Coordinate &coordinate : tensor.view) {
      // TMA has no descriptor for an empty tensor.
      if (target.has(Feature::Tma) && !kernel::getConstant(coordinate.bound))
        holds = holds && isLess(0, spec.evaluate(b, coordinate.bound));
      // A vector is too little of a kernel's data to send it to the fallback.
      AffineExpr length = isContiguous(coordinate) ? coordinate.bound
                          : spec.alignment         ? coordinate.stride
                                                   : nullptr;
      if (isa_and_present<AffineSymbolExpr>(length) &&
          (tensor.view.size() > 1 || llvm::all_of(spec.inputs, [](auto &other) {
             return other.view.size() <= 1;
           })))
        multiples[length] = std::max(
            multiples[length], Target::kAccessBytes / tensor.getElementBytes());
    }
  }
  for (auto [symbol, multiple] : multiples) {
    Int value = spec.evaluate(b, symbol);
    holds = holds && isEqual(value % multiple, 0);
    replace(symbol, spec.getExpression(b, value / multiple) * multiple);
  }
  if (spec.alignment)
    spec.alignment = Target::kAccessBytes;
  return holds;
}

/// Whether 32 bits hold every index of `op`, and every offset within a tile.
static Int fit32Bits(ImplicitLocOpBuilder &b, TilesOp op, ArrayRef<int> sizes) {
  KernelSpec spec = getSpec(op);
  Int holds = 1;
  Dataflow dataflow(op);
  Ranges ranges(dataflow, sizes);
  SetVector<AffineExpr> extents;
  for (kernel::Axis axis : spec.axes)
    extents.insert(ranges.resolve(axis.extent));
  for (const kernel::Access &tensor : spec.inputs)
    for (const Coordinate &coordinate : tensor.view)
      extents.insert(coordinate.bound);
  for (AffineExpr extent : extents)
    holds = holds && isAtMost(spec.evaluate(b, extent), kMaxNarrowExtent);

  for (AccessOpInterface access : dataflow.accesses) {
    Box box(ranges, access, /*isTransposed=*/false);
    Int span = 0;
    for (const Box::Index &index : box.columns)
      if (!box.hasWideRows)
        span = span +
               spec.evaluate(b, kernel::multiply(index.extent, index.stride));
    for (auto [index, extent] : llvm::zip_equal(box.origin, box.shape)) {
      if (!index)
        continue;
      // No layout pads a side by more than this.
      Int lines = 2 * extent + Target::kMaxThreads;
      if (index->range.low >= 0)
        lines = min(lines, spec.evaluate(b, index->extent));
      span = span + lines * spec.evaluate(b, index->stride);
    }
    holds =
        holds && isAtMost(span * box.getAccess().getElementBytes(), INT32_MAX);
  }
  return holds;
}

/// Reports an error if there is none.
static SmallVector<Schedule> find(TilesOp op, const Target &target,
                                  size_t limit) {
  Dataflow dataflow(op);
  Schedule fixed = op.getScheduleAttr();
  bool isFallback = op.getVariantAttr().getFallback();
  std::string complaint;
  SmallVector<Schedule> found;
  // A user's schedule was not meant for the slow variants.
  if (!isFallback || !dataflow.takesAnyAddress())
    found = findSchedules(dataflow, target, fixed, limit, complaint);
  if (found.empty() && isFallback)
    found = findSchedules(dataflow, target, fixed.withoutTiling(), limit,
                          complaint);
  if (found.empty())
    emitError(op.getLoc(), op.getScheduleAttr()
                               ? "cannot meet the schedule: "
                               : "this kernel's tiles are too large: ")
        << complaint;
  return found;
}

/// The variants of `op` in the order in which they take calls, each with what
/// it asks of those besides 32-bit offsets.
static SmallVector<std::pair<KernelSpec, Int>, 0>
listVariants(ImplicitLocOpBuilder &b, TilesOp op, const Target &target) {
  KernelSpec general = getSpec(op);
  if (target.has(Feature::AlignedAccesses))
    general.alignment = 1;
  KernelSpec wide = general, longer = general;
  longer.has64BitOffsets = true;
  SmallVector<std::pair<KernelSpec, Int>, 0> variants;
  if (Int isWide = assumeWideAccesses(b, op, wide, target);
      !isWide.is(1) || wide.alignment)
    variants.emplace_back(wide, isWide);
  variants.append({{general, 1}, {longer, 1}});
  return variants;
}

static LogicalResult schedule(TilesOp op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Int isLeft(b, op.getCondition());
  bool isFirst = true;
  for (auto &[spec, fits] : listVariants(b, op, target)) {
    if (isLeft.is(0))
      break;
    spec.isFallback = !isFirst;
    TilesOp variant = createVariant(b, op, spec);
    SmallVector<Schedule> found = find(variant, target, 1);
    if (found.empty())
      return failure();
    Schedule &chosen = found.front();
    if (!spec.has64BitOffsets)
      fits = fits && fit32Bits(b, variant, chosen.tile);
    Int isTaken = isLeft && fits;
    if (isTaken.is(0)) {
      variant.erase();
      continue;
    }
    isLeft = isLeft && !fits;
    isFirst = false;
    variant.getConditionMutable().assign(isTaken.getBool(b));
    variant->moveBefore(op);
    Dataflow dataflow(variant);
    for (kernel::Axis &axis : spec.axes)
      axis.extent = Ranges(dataflow, chosen.tile).resolve(axis.extent);
    variant.setAxesAttr(b.getAttr<kernel::AxesAttr>(spec.axes));
    variant.setStepsAttr(
        setOpenSizes(op.getSteps(), *variant.getBody(), chosen.tile));
    variant.setScheduleAttr(chosen.getAttr(b.getContext()));
  }
  op.erase();
  return success();
}

FailureOr<SmallVector<ScheduleAttr>> tile::listSchedules(TilesOp op,
                                                         size_t limit) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  OwningOpRef<TilesOp> usual =
      createVariant(b, op, listVariants(b, op, *id->target).front().first);
  SmallVector<Schedule> found = find(*usual, *id->target, limit);
  if (found.empty())
    return failure();
  return llvm::map_to_vector(
      found, [&](const Schedule &own) { return own.getAttr(b.getContext()); });
}

namespace {
struct ScheduleTiles : tile::impl::ScheduleTilesPassBase<ScheduleTiles> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (TilesOp op : getHostOps<TilesOp>(getOperation()))
      if (!op.getVariantAttr() && failed(schedule(op, *id->target)))
        return signalPassFailure();
  }
};
} // namespace
