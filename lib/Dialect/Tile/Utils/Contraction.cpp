//===- Contraction.cpp - A contraction as a value -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Contraction.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Target/Targets.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

Type Access::getElementType() const {
  auto buffer = dyn_cast<plan::BufferType>(source.getType());
  return buffer ? buffer.getElementType() : source.getType();
}

int Access::getElementBytes() const {
  return plan::getStorageBytes(getElementType());
}

Contraction::Contraction(ContractionOp op)
    : context(op.getContext()), condition(op.getCondition()),
      axes(op.getAxes().getAxes()), symbols(op.getSymbols()),
      schedule(op.getScheduleAttr()), alignment(op.getAlignment()),
      isStandby(op.getStandby()), isFar(op.getFar()), isAtomic(op.getAtomic()) {
  auto toAccess = [](Value source) { return Access{source, {}}; };
  factors = llvm::map_to_vector<2>(op.getFactors(), toAccess);
  zeroPoints = llvm::map_to_vector<2>(op.getZeroPoints(), toAccess);
  inputs = llvm::map_to_vector<2>(op.getInputs(), toAccess);
  output.source = op.getOutput();
  for (auto [access, view] : llvm::zip_equal(getAccesses(), op.getViews()))
    access->view = View(cast<ViewAttr>(view).getCoordinates());

  auto types = llvm::to_vector(op.getTypes().getAsValueRange<TypeAttr>());
  if (!types.empty()) {
    sumType = types.front();
    computeTypes.assign(types.begin() + 1, types.end());
  }
}

/// Drops the symbols that no expression uses.
static void compactSymbols(Contraction &contraction) {
  SmallVector<bool> isUsed(contraction.symbols.size());
  contraction.transform([&](AffineExpr expr) {
    expr.walk([&](AffineExpr part) {
      if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
        isUsed[symbol.getPosition()] = true;
    });
    return expr;
  });
  SmallVector<Value> kept;
  SmallVector<AffineExpr> renumbered;
  for (auto [symbol, used] : llvm::zip_equal(contraction.symbols, isUsed)) {
    renumbered.push_back(getAffineSymbolExpr(kept.size(), contraction.context));
    if (used)
      kept.push_back(symbol);
  }
  contraction.symbols = kept;
  contraction.transform(
      [&](AffineExpr expr) { return expr.replaceSymbols(renumbered); });
}

ContractionOp Contraction::create(
    ImplicitLocOpBuilder &b,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> buildBody) const {
  Contraction compact = *this;
  compactSymbols(compact);
  SmallVector<Attribute> views;
  for (const Access *access : compact.getAccesses())
    views.push_back(ViewAttr::get(context, access->view));
  SmallVector<Type> types(factors.empty() ? 0 : 1, sumType);
  SmallVector<Type> arguments = types;
  types.append(computeTypes);
  for (const Access &input : inputs)
    arguments.push_back(getSignlessType(input.getElementType()));

  auto getSources = [](ArrayRef<Access> accesses) {
    return llvm::map_to_vector(accesses, [](auto &a) { return a.source; });
  };
  Value guard = condition ? condition : Int(1).getBool(b);
  auto op = ContractionOp::create(
      b, guard, compact.symbols, getSources(factors), getSources(zeroPoints),
      getSources(inputs), output.source, AxesAttr::get(context, compact.axes),
      b.getArrayAttr(views), b.getTypeArrayAttr(types),
      schedule.getAttr(context),
      alignment ? b.getI32IntegerAttr(*alignment) : nullptr, isStandby, isFar,
      isAtomic);

  OpBuilder::InsertionGuard restore(b);
  Block *body = b.createBlock(&op.getBodyRegion(), {}, arguments,
                              SmallVector(arguments.size(), b.getLoc()));
  YieldOp::create(b, buildBody(b, body->getArguments()));
  return op;
}

ContractionOp Contraction::create(ImplicitLocOpBuilder &b,
                                  ContractionOp original) const {
  return create(b, [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
    return inlineBody(b, *original.getBody(), arguments);
  });
}

AffineExpr Contraction::addAxis(AxisKind kind, AffineExpr extent) {
  axes.push_back({kind, extent});
  return getAffineDimExpr(axes.size() - 1, context);
}

AffineExpr Contraction::getExpression(ImplicitLocOpBuilder &b, Int value) {
  if (std::optional<int64_t> constant = value.getConstant())
    return getAffineConstantExpr(*constant, context);
  Value index = value.getIndex(b);
  unsigned position = llvm::find(symbols, index) - symbols.begin();
  if (position == symbols.size())
    symbols.push_back(index);
  return getAffineSymbolExpr(position, context);
}

Int Contraction::evaluate(ImplicitLocOpBuilder &b, AffineExpr expr) const {
  return tile::evaluate(expr, [&](AffineExpr part) -> std::optional<Int> {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      return Int(b, symbols[symbol.getPosition()]);
    // What varies by batch is largest in the first.
    return isa<AffineDimExpr>(part) ? std::optional<Int>(0) : std::nullopt;
  });
}

SmallVector<unsigned> Contraction::getAxes(AxisKind kind) const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(axes.size()),
      [&](unsigned position) { return axes[position].kind == kind; });
}

AffineExpr Contraction::getExtent(AxisKind kind) const {
  AffineExpr extent = getAffineConstantExpr(1, context);
  for (unsigned position : getAxes(kind))
    extent = multiply(extent, dropAxes(axes[position].extent, axes,
                                       [](const Axis &) { return true; }));
  return extent;
}

bool Contraction::hasUnmergedParts() const {
  return !isAtomic &&
         llvm::any_of(getAxes(AxisKind::Split), [&](unsigned axis) {
           return !dependsOn(output.view, axis);
         });
}

int Contraction::getWidest(const Access &access) const {
  int64_t widest = std::max(
      alignment.value_or(Target::kAccessBytes) / access.getElementBytes(), 1);
  if (!alignment)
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

std::array<AxisKind, 2> Contraction::getSides(const Access &access) const {
  using enum AxisKind;
  for (auto [factor, rows] : llvm::zip(factors, std::array{M, N}))
    if (&access == &factor && !isDirect())
      return {rows, K};
  return {M, N};
}

int Contraction::getFastSide(const Access &access) const {
  auto [rows, columns] = getSides(access);
  return getSide(access, columns).estimateStride() <=
         getSide(access, rows).estimateStride();
}

SmallVector<Access *> Contraction::getAccesses() {
  SmallVector<Access *> accesses;
  for (Access &access : llvm::concat<Access>(factors, zeroPoints, inputs))
    if (access.isBuffer())
      accesses.push_back(&access);
  accesses.push_back(&output);
  return accesses;
}

SmallVector<const Access *> Contraction::getAccesses() const {
  return llvm::to_vector_of<const Access *>(
      const_cast<Contraction *>(this)->getAccesses());
}

void Contraction::transform(function_ref<AffineExpr(AffineExpr)> rewrite) {
  for (Axis &axis : axes)
    axis.extent = rewrite(axis.extent);
  for (Access *access : getAccesses())
    for (Coordinate &coordinate : access->view)
      for (AffineExpr *expr :
           {&coordinate.index, &coordinate.bound, &coordinate.stride})
        if (*expr)
          *expr = rewrite(*expr);
}

void Contraction::keepAxes(ArrayRef<unsigned> positions) {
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

Int tile::evaluate(AffineExpr expr,
                   function_ref<std::optional<Int>(AffineExpr)> getLeaf) {
  if (std::optional<int64_t> constant = getConstant(expr))
    return *constant;
  if (std::optional<Int> leaf = getLeaf(expr))
    return *leaf;
  Int lhs = evaluate(cast<AffineBinaryOpExpr>(expr).getLHS(), getLeaf);
  Int rhs = evaluate(cast<AffineBinaryOpExpr>(expr).getRHS(), getLeaf);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs - floorDiv(lhs, rhs) * rhs;
  case AffineExprKind::FloorDiv:
    return floorDiv(lhs, rhs);
  default:
    return floorDiv(lhs + (rhs - 1), rhs);
  }
}

Value tile::inlineBody(OpBuilder &b, Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    b.clone(op, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}
