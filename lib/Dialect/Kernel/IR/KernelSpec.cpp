//===- KernelSpec.cpp - A kernel op as a value ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/KernelSpec.h"

#include "mlir/IR/TypeUtilities.h"

#include "CK/Hardware/Targets.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

Type Access::getElementType() const {
  auto buffer = dyn_cast<plan::BufferType>(source.getType());
  return buffer ? buffer.getElementType() : getElementTypeOrSelf(source);
}

int Access::getElementBytes() const {
  return plan::getStorageBytes(getElementType());
}

double Access::getStoredBytes() const {
  return plan::isNibble(getElementType()) && !isPaired ? 0.5
                                                       : getElementBytes();
}

AffineExpr KernelSpec::addAxis(AxisKind kind, AffineExpr extent) {
  axes.push_back({kind, extent});
  return getAffineDimExpr(axes.size() - 1, context);
}

AffineExpr KernelSpec::getExpression(ImplicitLocOpBuilder &b, Int value) {
  if (std::optional<int64_t> constant = value.getConstant())
    return getAffineConstantExpr(*constant, context);
  Value index = value.getIndex(b);
  unsigned position = llvm::find(symbols, index) - symbols.begin();
  if (position == symbols.size())
    symbols.push_back(index);
  return getAffineSymbolExpr(position, context);
}

Int KernelSpec::evaluate(ImplicitLocOpBuilder &b, AffineExpr expr) const {
  return kernel::evaluate(expr, [&](AffineExpr part) -> std::optional<Int> {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      return Int(b, symbols[symbol.getPosition()]);
    // What varies by batch is largest in the first.
    return isa<AffineDimExpr>(part) ? std::optional<Int>(0) : std::nullopt;
  });
}

SmallVector<unsigned> KernelSpec::getAxes(AxisKind kind) const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(axes.size()),
      [&](unsigned position) { return axes[position].kind == kind; });
}

AffineExpr KernelSpec::getExtent(AxisKind kind) const {
  AffineExpr extent = getAffineConstantExpr(1, context);
  for (unsigned position : getAxes(kind))
    extent = multiply(extent, dropAxes(axes[position].extent, axes,
                                       [](const Axis &) { return true; }));
  return extent;
}

bool KernelSpec::variesWithinSum(const Access &access) const {
  return llvm::any_of(
      llvm::concat<const unsigned>(getAxes(AxisKind::Step),
                                   getAxes(AxisKind::K)),
      [&](unsigned axis) { return dependsOn(access.view, axis); });
}

const Access &KernelSpec::getDominantAccess() const {
  auto countAxes = [&](const Access *access) {
    return access->isIota()
               ? -1
               : llvm::count_if(llvm::seq<unsigned>(axes.size()),
                                [&](unsigned axis) {
                                  return dependsOn(access->view, axis);
                                });
  };
  // Splitting a reduction replaces its outputs, but must keep its tiles.
  auto rank = [&](const Access *access) {
    bool isFolded =
        isRowReduction() && !access->isIota() && variesWithinSum(*access) &&
        llvm::is_contained(llvm::make_pointer_range(inputs), access);
    return std::pair(isFolded, countAxes(access));
  };
  return *std::ranges::max(getAccesses(), {}, rank);
}

std::optional<unsigned> KernelSpec::getStackAxis() const {
  for (unsigned axis : getAxes(AxisKind::Batch))
    if (isStacked && dependsOn(sizes[0].view, axis))
      return axis;
  return std::nullopt;
}

AffineExpr KernelSpec::countTiles(AxisKind kind) const {
  AffineExpr count = getExtent(kind).ceilDiv(schedule.tile[getTileIndex(kind)]);
  if (!isStacked || kind != AxisKind::M)
    return count;
  // Each stack may leave a tile unfinished.
  std::optional<unsigned> axis = getStackAxis();
  return axis ? count + axes[*axis].extent : count + 1;
}

AffineExpr KernelSpec::countTiles() const {
  AffineExpr count = multiply(countTiles(AxisKind::M), countTiles(AxisKind::N));
  for (unsigned axis : getAxes(AxisKind::Batch))
    if (axis != getStackAxis())
      count = multiply(count, axes[axis].extent);
  return count;
}

bool KernelSpec::hasUnmergedParts() const {
  return !isAtomic && !isRedundant && (hasAccumulator() || hasFolds) &&
         llvm::any_of(getAxes(AxisKind::Split), [&](unsigned axis) {
           return !dependsOn(getOutput().view, axis);
         });
}

int KernelSpec::getWidest(const Access &access) const {
  int64_t widest = std::max(
      alignment.value_or(Target::kAccessBytes) / access.getElementBytes(), 1);
  if (isStacked && getSide(access, AxisKind::M).isContiguous)
    return 1;
  if (access.knownWidth != 0)
    return std::gcd(widest, access.knownWidth);
  // No access can start within a byte.
  if (!alignment && access.getStoredBytes() >= 1)
    return widest;
  auto mustDivide = [&](AffineExpr expr) {
    widest = std::gcd(widest, expr.getLargestKnownDivisor());
  };
  for (const Coordinate &coordinate : access.view)
    mustDivide(
        multiply(dropAxes(coordinate.index, axes,
                          [](const Axis &axis) { return !axis.isUniform(); }),
                 coordinate.stride));
  // Only the run that the access lies in may have any stride.
  bool hasRun = false;
  for (AxisKind kind : {AxisKind::M, AxisKind::N, AxisKind::K}) {
    Side side = getSide(access, kind);
    bool isRun = side.isContiguous && !std::exchange(hasRun, true);
    for (const Side::Part &part : ArrayRef(side.parts).drop_back(isRun))
      mustDivide(part.stride);
  }
  return widest;
}

int KernelSpec::getRunWidth(const Access &access, AxisKind kind) const {
  constexpr int kLeastRuns = 4;
  bool isLong =
      !isCutAnywhere(kind) && getConstant(getExtent(kind)).value_or(0) >=
                                  kLeastRuns * getWidest(access);
  return getAccessWidth(access, kind, /*inBounds=*/isLong);
}

std::array<AxisKind, 2> KernelSpec::getSides(const Access &access) const {
  using enum AxisKind;
  if (isSimt())
    return {M, N};
  if (!hasAccumulator())
    return {M, K};
  for (auto [operand, prologue, rows] :
       llvm::zip(operands, prologues, std::array{M, N}))
    if (&access == &operand ||
        llvm::is_contained(llvm::make_pointer_range(prologue.inputs), &access))
      return {rows, K};
  return {M, N};
}

int KernelSpec::getFastSide(const Access &access) const {
  auto [rows, columns] = getSides(access);
  return getSide(access, columns).estimateStride() <=
         getSide(access, rows).estimateStride();
}

SmallVector<Access *> KernelSpec::getAccesses() {
  SmallVector<Access *> accesses;
  for (Access &access : llvm::concat<Access>(
           operands, zeroPoints, prologues[0].inputs, prologues[1].inputs,
           MutableArrayRef(sizes), inputs, outputs, maxima))
    if (access.source && access.isBuffer())
      accesses.push_back(&access);
  return accesses;
}

SmallVector<const Access *> KernelSpec::getAccesses() const {
  return llvm::to_vector_of<const Access *>(
      const_cast<KernelSpec *>(this)->getAccesses());
}

void KernelSpec::transform(function_ref<AffineExpr(AffineExpr)> rewrite) {
  for (Axis &axis : axes)
    axis.extent = rewrite(axis.extent);
  for (Access *access : getAccesses())
    for (Coordinate &coordinate : access->view)
      for (AffineExpr *expr :
           {&coordinate.index, &coordinate.bound, &coordinate.stride})
        if (*expr)
          *expr = rewrite(*expr);
}

unsigned KernelSpec::splitAxis(unsigned axis, int64_t count, AxisKind kind) {
  AffineExpr outer = getAffineDimExpr(axis, context);
  AffineExpr inner = addAxis(kind, getAffineConstantExpr(count, context));
  transform([&](AffineExpr expr) {
    return expr.replace(outer, outer * count + inner);
  });
  axes[axis].extent = axes[axis].extent.ceilDiv(count);
  return axes.size() - 1;
}

void KernelSpec::keepAxes(ArrayRef<unsigned> positions) {
  SmallVector<AffineExpr> renumbered(axes.size(),
                                     getAffineConstantExpr(0, context));
  decltype(axes) kept;
  for (unsigned position : positions) {
    renumbered[position] = getAffineDimExpr(kept.size(), context);
    kept.push_back(axes[position]);
  }
  axes = kept;
  transform([&](AffineExpr expr) { return expr.replaceDims(renumbered); });
  for (Access *access : getAccesses())
    llvm::erase_if(access->view, [](const Coordinate &coordinate) {
      return coordinate.index == 0 && !coordinate.bound;
    });
}
