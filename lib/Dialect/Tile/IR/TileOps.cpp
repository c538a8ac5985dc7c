//===- TileOps.cpp - Operations of ck_tile --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Dialect/Tile/Utils/Contraction.h"
#include "CK/Dialect/Tile/Utils/Folds.h"
#include "CK/Dialect/Tile/Utils/Layout.h"
#include "CK/Dialect/Tile/Utils/Peeling.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

#include "CK/Dialect/Tile/IR/TileOpsDialect.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Tile/IR/TileOps.cpp.inc"

void TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CK/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
  registerAttributesAndTypes();
}

/// Checks that `body` is scalar code from `arguments` to `result`.
static LogicalResult verifyBody(Operation *op, Block &body, TypeRange arguments,
                                TypeRange results) {
  auto yield = body.empty() ? nullptr : dyn_cast<tile::YieldOp>(body.back());
  if (!yield || !llvm::equal(body.getArgumentTypes(), arguments) ||
      !llvm::equal(yield.getOperandTypes(), results))
    return op->emitOpError("body must take (")
           << arguments << ") and yield " << results;
  return success();
}

static LogicalResult verifySymbols(Operation *op, ArrayRef<Axis> axes,
                                   ArrayRef<Coordinate> view, unsigned count) {
  SmallVector<AffineExpr> expressions;
  for (Axis axis : axes)
    expressions.push_back(axis.extent);
  for (auto [index, bound, stride] : view)
    expressions.append({index, bound ? bound : index, stride});
  for (AffineExpr expr : expressions) {
    unsigned needed = 0;
    expr.walk([&](AffineExpr part) {
      if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
        needed = std::max(needed, symbol.getPosition() + 1);
    });
    if (needed > count)
      return op->emitOpError("uses s")
             << needed - 1 << ", but has " << count << " symbols";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// ContractionOp
//===----------------------------------------------------------------------===//

/// Checks that each operand varies only along the axes that it has.
static LogicalResult verifyViews(ContractionOp op, Contraction &contraction) {
  using enum AxisKind;
  auto verify = [&](const Access &access, StringRef name,
                    ArrayRef<AxisKind> foreign) -> LogicalResult {
    if (failed(verifyView(contraction.axes, access.view,
                          [&] { return op.emitOpError(); })) ||
        failed(verifySymbols(op, contraction.axes, access.view,
                             op.getSymbols().size())))
      return failure();
    for (auto [position, axis] : llvm::enumerate(contraction.axes))
      if (llvm::is_contained(foreign, axis.kind) &&
          dependsOn(access.view, position))
        return op.emitOpError()
               << name << " must not depend on the " << stringifyEnum(axis.kind)
               << " axis " << position;
    return success();
  };

  SmallVector<AxisKind> summed = {Step, K};
  if (contraction.factors.empty())
    summed.clear();
  std::array<SmallVector<AxisKind>, 3> foreign = {{{N}, {M}, {M, K}}};
  if (contraction.isDirect())
    foreign = {};
  for (auto [factor, others] : llvm::zip(contraction.factors, foreign))
    if (failed(verify(factor, "a factor", others)))
      return failure();
  if (contraction.isAttention())
    foreign[0].push_back(K);
  for (auto [prologue, others] : llvm::zip(contraction.prologues, foreign))
    for (Access &input : prologue.inputs)
      if (failed(verify(input, "a prologue's input", others)))
        return failure();
  for (Access &size : contraction.sizes)
    if (failed(verify(size, "a size", {Step, M, N, K})))
      return failure();
  for (Access &input :
       llvm::concat<Access>(contraction.zeroPoints, contraction.inputs))
    if (failed(verify(input, "an input", summed)))
      return failure();
  for (Access &output : contraction.outputs)
    if (failed(verify(output, "the output", summed)))
      return failure();
  return success();
}

/// Checks what a `Contraction` relies on to take the op apart.
static LogicalResult verifyCounts(ContractionOp op) {
  size_t factors = op.getFactors().size();
  size_t buffers =
      llvm::count_if(op.getOperandTypes(), llvm::IsaPred<plan::BufferType>);
  if (op.getViews().size() != buffers)
    return op.emitOpError("must have a view per buffer, but has ")
           << op.getViews().size() << " for " << buffers;
  if (op.getTypes().size() != (factors ? factors + 1 : 0))
    return op.emitOpError("must have the types of the sum and of ")
           << factors << " factors, but has " << op.getTypes();
  if (factors > 3 ||
      (!op.getZeroPoints().empty() && op.getZeroPoints().size() != factors))
    return op.emitOpError(
        "must have at most 3 factors, and a zero point for each or none");
  ArrayRef<int> ragged = op.getRagged().value_or(ArrayRef<int>());
  if (ragged.size() != op.getSizes().size() ||
      !std::ranges::includes(std::array{0, 1, 2}, ragged) ||
      !llvm::is_sorted(ragged) || (op.getStacked() && ragged != ArrayRef{0}))
    return op.emitOpError("must list a side for each of its sizes in order, "
                          "and only m if they are stacked");
  if (op.getOutputs().size() <= op.getMaxima().value_or(0))
    return op.emitOpError("must have an output that is no maximum");
  return success();
}

static LogicalResult verifyKinds(ContractionOp op, Contraction &contraction) {
  using enum AxisKind;
  size_t factors = contraction.factors.size();
  if (!contraction.isDirect() && factors == 1)
    return op.emitOpError("must have 2 factors for its k axes, but has ")
           << factors;
  if (contraction.getAxes(Split).size() > 1)
    return op.emitOpError("must have at most one split axis");
  if (contraction.isAttention() &&
      (contraction.getAxes(Step).size() != 1 || contraction.isDirect() ||
       !contraction.prologues[0].body))
    return op.emitOpError(
        "needs a step axis, a k axis and a prologue for 3 factors");
  if (contraction.hasGroups() && (factors != 2 || contraction.isDirect()))
    return op.emitOpError("needs 2 factors and a k axis for its sizes");
  if (factors != 0 && contraction.hasFolds)
    return op.emitOpError("cannot have both factors and folds");
  return success();
}

static SmallVector<Type> getElementTypes(ArrayRef<Access> accesses,
                                         Type first = {}) {
  SmallVector<Type> types(first ? 1 : 0, first);
  for (const Access &access : accesses)
    types.push_back(getSignlessType(access.getElementType()));
  return types;
}

LogicalResult ContractionOp::verifyRegions() {
  if (failed(verifyCounts(*this)))
    return failure();
  Contraction contraction(*this);
  if (failed(verifyKinds(*this, contraction)) ||
      failed(verifyViews(*this, contraction)))
    return failure();

  if (contraction.isPeeled &&
      (!canPeel(contraction) || !contraction.getAxes(AxisKind::M).empty()))
    return emitOpError("needs batches of contiguous rows to be peeled");
  if (contraction.isRedundant &&
      (!contraction.isReduction() ||
       contraction.getAxes(AxisKind::Split).size() != 1))
    return emitOpError("needs a reduction with a split axis to be redundant");

  for (auto [position, prologue] : llvm::enumerate(contraction.prologues)) {
    if (!prologue.body && prologue.inputs.empty())
      continue;
    if (!prologue.body || position >= contraction.factors.size())
      return emitOpError("needs a factor and a region for each prologue");
    Type taken =
        getSignlessType(contraction.factors[position].getElementType());
    Type made = getSignlessType(contraction.computeTypes[position]);
    if (contraction.isAttention())
      taken = made = contraction.sumType;
    if (failed(verifyBody(
            *this, *prologue.body, getElementTypes(prologue.inputs, taken),
            made.isTF32() ? Float32Type::get(getContext()) : made)))
      return failure();
  }
  SmallVector<Type> yielded = getElementTypes(contraction.outputs);
  if (contraction.leavesKeyParts()) {
    if (yielded != SmallVector<Type>(3, contraction.sumType))
      return emitOpError(
          "needs 3 outputs of its sum's type for parts of the keys");
    yielded.truncate(1);
  }
  return verifyBody(*this, *getBody(),
                    getElementTypes(contraction.inputs, contraction.sumType),
                    yielded);
}

LogicalResult tile::FoldOp::verify() {
  if (!isState(getKind(), getStates().getTypes()))
    return emitOpError("cannot merge (") << getStates().getTypes() << ")";
  return success();
}

//===----------------------------------------------------------------------===//
// Tiles in memory
//===----------------------------------------------------------------------===//

template <typename OpTy>
static LogicalResult verifyWindowOp(OpTy op, Type tile, Type elementType) {
  ArrayRef<Axis> axes = op.getWindow().getAxes().getAxes();
  size_t expected = llvm::count_if(axes, std::mem_fn(&Axis::isUniform)) + 2;
  if (op.getPosition().size() != expected ||
      !llvm::all_equal(op.getPosition().getTypes()))
    return op.emitOpError("must have a position of ")
           << expected << " values of one type";
  if (getElementTypeOrSelf(tile) != getSignlessType(elementType))
    return op.emitOpError("needs a tile of ") << getSignlessType(elementType);
  return verifySymbols(op, axes, op.getWindow().getView().getCoordinates(),
                       op.getSymbols().size());
}

LogicalResult LoadOp::verify() {
  return verifyWindowOp(*this, getTile().getType(),
                        getBuffer().getType().getElementType());
}

LogicalResult OffsetsOp::verify() {
  return verifyWindowOp(*this, getTile().getType(),
                        IntegerType::get(getContext(), 64));
}

LogicalResult StoreOp::verify() {
  return verifyWindowOp(*this, getTile().getType(),
                        getBuffer().getType().getElementType());
}

LogicalResult FillOp::verify() {
  return verifyWindowOp(*this, getTile().getType(), getValue().getType());
}

static LogicalResult verifySharedAccess(Operation *op, RankedTensorType tile,
                                        SharedType shared, int64_t column) {
  if (tile.getElementType() != shared.getElementType() ||
      tile.getDimSize(0) > shared.getRows() ||
      column % tile.getDimSize(1) != 0 ||
      shared.getColumns() % tile.getDimSize(1) != 0 ||
      column >= shared.getColumns())
    return op->emitOpError("must access one of the equal parts of ")
           << shared << ", but has " << tile << " at column " << column;
  return success();
}

LogicalResult CopyOp::verify() {
  if (failed(
          verifySharedAccess(*this, getTileType(), getShared().getType(), 0)))
    return failure();
  return verifyWindowOp(*this, getTileType(),
                        getBuffer().getType().getElementType());
}

LogicalResult WriteSharedOp::verify() {
  return verifySharedAccess(*this, getTile().getType(), getShared().getType(),
                            0);
}

LogicalResult ReadSharedOp::verify() {
  return verifySharedAccess(*this, getType(), getShared().getType(),
                            getColumn());
}

//===----------------------------------------------------------------------===//
// Tiles in registers
//===----------------------------------------------------------------------===//

LogicalResult tile::MapOp::verifyRegions() {
  Layout layout(getType());
  for (auto [position, input] : llvm::enumerate(getInputs())) {
    Layout other(input.getType());
    if (!layout.sharesThreads(other) || layout.getShape() != other.getShape())
      return emitOpError("input ")
             << position << " must have the result's shape and threads";
  }
  auto arguments = llvm::map_to_vector(
      getInputs(), [](Value input) { return getElementTypeOrSelf(input); });
  return verifyBody(*this, *getBody(), arguments, getType().getElementType());
}

LogicalResult FlipSignOp::verify() {
  if (!getType().getElementType().isInteger(8))
    return emitOpError("needs a tile of i8");
  return success();
}

LogicalResult SliceOp::verify() {
  Layout whole(getTile().getType()), part(getType());
  bool isValid = getType().getElementType() == getElementTypeOrSelf(getTile());
  for (int side : {0, 1}) {
    int every = side == 1 ? getEvery() : 1;
    int origin = getOrigin()[side], extent = part.getShape()[side] * every;
    isValid &= origin >= 0 && origin % extent < every &&
               origin / extent * extent <= whole.getShape()[side] - extent;
    for (int thread : llvm::seq(whole.getThreadCount()))
      isValid &= whole.getPointOfThread(thread)[side] ==
                 part.getPointOfThread(thread)[side] * every;
  }
  if (!isValid)
    return emitOpError("must take an aligned part with the same threads");
  return success();
}

LogicalResult SpreadOp::verify() {
  Layout from(getTile().getType()), to(getType());
  if (getType().getElementType() != getElementTypeOrSelf(getTile()) ||
      from.getShape()[0] != to.getShape()[0] ||
      llvm::any_of(llvm::seq(to.getThreadCount()), [&](int thread) {
        return from.getPointOfThread(thread)[0] !=
               to.getPointOfThread(thread)[0];
      }))
    return emitOpError("must leave each row with its threads");
  return success();
}

LogicalResult FoldTilesOp::verify() {
  auto types = llvm::map_to_vector(
      getStates(), [](Value tile) { return getElementTypeOrSelf(tile); });
  if (!isState(getKind(), types))
    return emitOpError("cannot merge (") << types << ")";
  Layout layout(getStates().front().getType()), merged = layout;
  for (int side : {0, 1})
    if (getSides()[side])
      merged = merged.collapse(side);
  auto areIn = [&](TypeRange tiles, const Layout &wanted) {
    return llvm::equal(tiles, llvm::map_range(types, [&](Type type) -> Type {
                         return wanted.getType(type);
                       }));
  };
  if (!areIn(getStates().getTypes(), layout) ||
      !areIn(getResultTypes(), merged) ||
      (!getOnto().empty() && !areIn(getOnto().getTypes(), merged)))
    return emitOpError(
        "needs states of one layout, and results without its merged registers");
  if (!getShared().empty() &&
      (getShared().size() != types.size() || getSides()[0] || !getLanes()))
    return emitOpError(
        "needs memory for each state, and lanes and columns to merge");
  return success();
}

LogicalResult MultiplySharedOp::verify() {
  if (getB().size() == 1 && isa<SharedType>(getB().front().getType()))
    return success();
  if (getB().empty() || !llvm::all_equal(getB().getTypes()) ||
      !isTile(getB().front().getType()) ||
      Layout(getB().front().getType()).getShape()[1] * int(getB().size()) !=
          getA().getType().getColumns())
    return emitOpError("needs shared memory, or a tile for each slice of k");
  return success();
}

LogicalResult ExchangeOp::verify() {
  Layout before(getTile().getType()), after(getType());
  if (before.getShape() != after.getShape() ||
      before.getRegisterCount() != after.getRegisterCount() ||
      !llvm::isPowerOf2_32(getLanes()) ||
      before.getPointOfThread(getLanes()) == after.getPointOfThread(getLanes()))
    return emitOpError("must move one bit of the thread's number");
  return success();
}

LogicalResult MultiplyOp::verify() {
  ArrayRef<int64_t> a = getA().getType().getShape();
  ArrayRef<int64_t> b = getB().getType().getShape();
  ArrayRef<int64_t> sum = getType().getShape();
  if (a[1] != b[1] || a[0] != sum[getTransposed()] ||
      b[0] != sum[!getTransposed()])
    return emitOpError("cannot add the product of [")
           << a << "] and [" << b << "] to [" << sum << "]";
  auto count = [](Value tile) {
    Layout layout(tile.getType());
    return layout.getRegisterCount() / layout.fragment;
  };
  if (!getScales().empty() &&
      !llvm::equal(llvm::map_range(getScales(), count),
                   std::array{count(getA()), count(getB())}))
    return emitOpError("needs a scale for each fragment of both operands");
  return success();
}
