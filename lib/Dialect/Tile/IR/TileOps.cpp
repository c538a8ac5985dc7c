//===- TileOps.cpp - Operations of ck_tile --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Dialect/Tile/Utils/Contraction.h"
#include "CK/Dialect/Tile/Utils/Layout.h"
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
                                Type result) {
  auto yield = body.empty() ? nullptr : dyn_cast<tile::YieldOp>(body.back());
  if (!yield || !llvm::equal(body.getArgumentTypes(), arguments) ||
      yield.getValue().getType() != result)
    return op->emitOpError("body must take (")
           << arguments << ") and yield " << result;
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

  for (auto [position, factor] : llvm::enumerate(contraction.factors)) {
    AxisKind other = contraction.isDirect() ? K : position == 0 ? N : M;
    if (failed(verify(factor, "a factor", other)))
      return failure();
  }
  for (Access &input :
       llvm::concat<Access>(contraction.zeroPoints, contraction.inputs))
    if (failed(verify(input, "an input", {Step, K})))
      return failure();
  return verify(contraction.output, "the output", {Step, K});
}

LogicalResult ContractionOp::verifyRegions() {
  size_t factors = getFactors().size();
  size_t buffers =
      llvm::count_if(getOperandTypes(), llvm::IsaPred<plan::BufferType>);
  if (getViews().size() != buffers)
    return emitOpError("must have a view per buffer, but has ")
           << getViews().size() << " for " << buffers;
  if (getTypes().size() != (factors ? factors + 1 : 0))
    return emitOpError("must have the types of the sum and of ")
           << factors << " factors, but has " << getTypes();
  if (factors > 2 ||
      (!getZeroPoints().empty() && getZeroPoints().size() != factors))
    return emitOpError("must have at most 2 factors, and a zero point for each "
                       "or none");

  Contraction contraction(*this);
  if (!contraction.isDirect() && factors != 2)
    return emitOpError("must have 2 factors for its k axes, but has ")
           << factors;
  if (contraction.getAxes(AxisKind::Split).size() > 1)
    return emitOpError("must have at most one split axis");
  if (failed(verifyViews(*this, contraction)))
    return failure();

  SmallVector<Type> arguments;
  if (factors)
    arguments.push_back(contraction.sumType);
  for (const Access &input : contraction.inputs)
    arguments.push_back(getSignlessType(input.getElementType()));
  return verifyBody(*this, *getBody(), arguments,
                    getSignlessType(contraction.output.getElementType()));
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
  return success();
}
