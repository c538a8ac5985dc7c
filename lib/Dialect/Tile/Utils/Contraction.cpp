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
      maxima(op.getMaxima().value_or(0)), isStandby(op.getStandby()),
      isFar(op.getFar()), isAtomic(op.getAtomic()),
      isResident(op.getResident()), isPeeled(op.getPeeled()),
      isRedundant(op.getRedundant()), isCausal(op.getCausal()),
      isStacked(op.getStacked()),
      hasFolds(!op.getBody()->getOps<tile::FoldOp>().empty()) {
  auto toAccess = [](Value source) { return Access{source, {}}; };
  factors = llvm::map_to_vector<2>(op.getFactors(), toAccess);
  zeroPoints = llvm::map_to_vector<2>(op.getZeroPoints(), toAccess);
  inputs = llvm::map_to_vector<2>(op.getInputs(), toAccess);
  outputs = llvm::map_to_vector<2>(op.getOutputs(), toAccess);
  for (auto [prologue, region, sources] :
       llvm::zip_equal(prologues, op->getRegions().drop_front(),
                       std::array{op.getLhsInputs(), op.getRhsInputs()}))
    prologue = {region.empty() ? nullptr : &region.front(),
                llvm::map_to_vector<0>(sources, toAccess)};
  for (auto [side, source] :
       llvm::zip_equal(op.getRagged().value_or(ArrayRef<int>()), op.getSizes()))
    sizes[side].source = source;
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

ContractionOp Contraction::create(ImplicitLocOpBuilder &b,
                                  ElementBuilder buildBody) const {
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
  SmallVector<int> ragged;
  SmallVector<Value> sizeSources;
  for (auto [side, size] : llvm::enumerate(sizes)) {
    if (size.source) {
      ragged.push_back(side);
      sizeSources.push_back(size.source);
    }
  }
  auto op = ContractionOp::create(
      b, guard, compact.symbols, getSources(factors), getSources(zeroPoints),
      getSources(prologues[0].inputs), getSources(prologues[1].inputs),
      sizeSources, getSources(inputs), getSources(outputs),
      AxesAttr::get(context, compact.axes), b.getArrayAttr(views),
      b.getTypeArrayAttr(types), schedule.getAttr(context),
      alignment ? b.getI32IntegerAttr(*alignment) : nullptr,
      ragged.empty() ? nullptr : b.getDenseI32ArrayAttr(ragged),
      maxima ? b.getI32IntegerAttr(maxima) : nullptr, isStandby, isFar,
      isAtomic, isResident, isCausal, isStacked, isPeeled, isRedundant);

  OpBuilder::InsertionGuard restore(b);
  auto fill = [&](Region &region, TypeRange taken, ElementBuilder build) {
    Block *body = b.createBlock(&region, {}, taken,
                                SmallVector(taken.size(), b.getLoc()));
    YieldOp::create(b, build(b, body->getArguments()));
  };
  fill(op.getBodyRegion(), arguments, buildBody);
  for (auto [prologue, region] :
       llvm::zip_equal(prologues, op->getRegions().drop_front()))
    if (Block *body = prologue.body)
      fill(region, body->getArgumentTypes(),
           [&](ImplicitLocOpBuilder &b, ValueRange elements) {
             return inlineBody(b, *body, elements);
           });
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

bool Contraction::variesWithinSum(const Access &access) const {
  return llvm::any_of(
      llvm::concat<const unsigned>(getAxes(AxisKind::Step),
                                   getAxes(AxisKind::K)),
      [&](unsigned axis) { return dependsOn(access.view, axis); });
}

const Access &Contraction::getLeader() const {
  auto countAxes = [&](const Access *access) {
    return access->isCounting()
               ? -1
               : llvm::count_if(llvm::seq<unsigned>(axes.size()),
                                [&](unsigned axis) {
                                  return dependsOn(access->view, axis);
                                });
  };
  // Splitting a reduction replaces its outputs, but must keep its tiles.
  auto rank = [&](const Access *access) {
    bool isFolded =
        isReduction() && !access->isCounting() && variesWithinSum(*access) &&
        llvm::is_contained(llvm::make_pointer_range(inputs), access);
    return std::pair(isFolded, countAxes(access));
  };
  return *std::ranges::max(getAccesses(), {}, rank);
}

std::array<Contraction, 2> Contraction::getChainedProducts() const {
  AffineExpr one = getAffineConstantExpr(1, context);
  auto relabel = [&](AxisKind keys) {
    Contraction product = *this;
    for (Axis &axis : product.axes) {
      if (axis.kind == keys)
        axis = {AxisKind::Batch, one};
      else if (axis.kind == AxisKind::Step)
        axis.kind = keys;
    }
    product.prologues = {};
    product.computeTypes.resize(2);
    product.firstFactor = Place::Registers;
    return product;
  };
  // The weights are in no memory, but have the type of the queries.
  Access weights = {
      factors[0].source,
      {{getAffineDimExpr(getAxes(AxisKind::Step).front(), context), {}, one}}};
  Contraction scores = relabel(AxisKind::N), values = relabel(AxisKind::K);
  scores.factors.pop_back();
  scores.inputs.assign(prologues[0].inputs);
  scores.outputs = {weights};
  // A tile of the head is taken even if that is empty.
  scores.isResident = true;
  values.factors = {weights, factors[2]};
  return {scores, values};
}

std::optional<unsigned> Contraction::getStackAxis() const {
  for (unsigned axis : getAxes(AxisKind::Batch))
    if (isStacked && dependsOn(sizes[0].view, axis))
      return axis;
  return std::nullopt;
}

AffineExpr Contraction::countTiles(AxisKind kind) const {
  AffineExpr count = getExtent(kind).ceilDiv(schedule.tile[getTileIndex(kind)]);
  if (!isStacked || kind != AxisKind::M)
    return count;
  // Each stack may leave a tile unfinished.
  std::optional<unsigned> axis = getStackAxis();
  return axis ? count + axes[*axis].extent : count + 1;
}

AffineExpr Contraction::countTiles() const {
  AffineExpr count = multiply(countTiles(AxisKind::M), countTiles(AxisKind::N));
  for (unsigned axis : getAxes(AxisKind::Batch))
    if (axis != getStackAxis())
      count = multiply(count, axes[axis].extent);
  return count;
}

bool Contraction::hasUnmergedParts() const {
  return !isAtomic && !isRedundant && (!factors.empty() || hasFolds) &&
         llvm::any_of(getAxes(AxisKind::Split), [&](unsigned axis) {
           return !dependsOn(getOutput().view, axis);
         });
}

int Contraction::getWidest(const Access &access) const {
  int64_t widest = std::max(
      alignment.value_or(Target::kAccessBytes) / access.getElementBytes(), 1);
  if (isStacked && getSide(access, AxisKind::M).isContiguous)
    return 1;
  if (access.knownWidth != 0)
    return std::gcd(widest, access.knownWidth);
  // No access can start within a byte.
  if (!alignment && !plan::isNibble(access.getElementType()))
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
  if (isDirect())
    return {M, N};
  if (factors.empty())
    return {M, K};
  for (auto [factor, prologue, rows] :
       llvm::zip(factors, prologues, std::array{M, N}))
    if (&access == &factor ||
        llvm::is_contained(llvm::make_pointer_range(prologue.inputs), &access))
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
  for (Access &access : llvm::concat<Access>(
           factors, zeroPoints, prologues[0].inputs, prologues[1].inputs,
           MutableArrayRef(sizes), inputs, outputs))
    if (access.source && access.isBuffer())
      accesses.push_back(&access);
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

void Contraction::dropSummedAxes() {
  keepAxes(llvm::filter_to_vector(llvm::seq<unsigned>(axes.size()),
                                  [&](unsigned axis) {
                                    return axes[axis].kind != AxisKind::Step &&
                                           axes[axis].kind != AxisKind::K;
                                  }));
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

Elements tile::inlineBody(OpBuilder &b, Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// `wanted` and all that leads to it, short of what folds take.
static SetVector<Value> findSlice(Block &body, ValueRange wanted) {
  SetVector<Value> slice(wanted.begin(), wanted.end());
  for (size_t i = 0; i < slice.size(); ++i)
    if (Operation *op = slice[i].getDefiningOp();
        op && op->getBlock() == &body && !isa<tile::FoldOp>(op))
      slice.insert_range(op->getOperands());
  return slice;
}

SmallVector<Value> tile::findSources(Block &body, ValueRange wanted) {
  return llvm::filter_to_vector(findSlice(body, wanted), [&](Value value) {
    return value.getParentBlock() == &body &&
           (isa<BlockArgument>(value) || value.getDefiningOp<tile::FoldOp>());
  });
}

Elements tile::inlineSlice(OpBuilder &b, Block &body, ValueRange wanted,
                           IRMapping mapping) {
  SetVector<Value> slice = findSlice(body, wanted);
  for (Operation &op : body)
    if (!isa<tile::FoldOp>(op) &&
        llvm::any_of(op.getResults(),
                     [&](Value value) { return slice.contains(value); }))
      b.clone(op, mapping);
  return llvm::map_to_vector(
      wanted, [&](Value value) { return mapping.lookupOrDefault(value); });
}
