//===- TileOps.cpp - Operations inside a kernel ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

LogicalResult SizeOp::verify() {
  if (!Extent::get(getLetterAttr()))
    return emitOpError(R"(needs "m", "n" or "k", but has )") << getLetterAttr();
  return success();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

bool AccessOpInterface::isIndexed() {
  return isa<GatherOp, ScatterOp>(getOperation());
}

/// The axes that `along` names, or would by default.
static SmallVector<int64_t, 2> getListedAxes(AccessOpInterface op) {
  if (std::optional<ArrayRef<int64_t>> along = op.getAlong())
    return SmallVector<int64_t, 2>(*along);
  int64_t rank = op.getPosition().size(), count = std::min<int64_t>(rank, 2);
  if (!isTile(op.getValue().getType()))
    count = 0;
  else if (op.isIndexed())
    count = op.getPosition().back().getType().isIndex();
  return llvm::to_vector<2>(llvm::seq(rank - count, rank));
}

std::array<std::optional<unsigned>, 2> AccessOpInterface::getAxes() {
  SmallVector<int64_t, 2> axes = getListedAxes(*this);
  if (axes.empty())
    return {};
  if (axes.size() == 2)
    return {axes[0], axes[1]};
  if (!isIndexed() && getShape(getValue().getType())[1] == 1)
    return {axes[0], std::nullopt};
  return {std::nullopt, axes[0]};
}

static LogicalResult verifyColumns(AccessOpInterface op) {
  Shape wanted = {getShape(op.getValue().getType())[0], 1};
  auto columns = llvm::filter_to_vector(op.getPosition().getTypes(), isTile);
  if (columns.empty())
    return op.emitOpError("needs a column of indices in its position");
  for (Type type : columns)
    if (Type element = getElementTypeOrSelf(type);
        getShape(type) != wanted ||
        (!element.isInteger(32) && !element.isInteger(64)))
      return op.emitOpError("needs columns such as ")
             << getTileType(wanted, IntegerType::get(op.getContext(), 32))
             << ", of i32 or i64, but has " << type;
  return success();
}

static LogicalResult verifyAccess(AccessOpInterface op) {
  auto memory = cast<ShapedType>(op.getMemory().getType());
  Type moved = op.getValue().getType();
  int64_t rank = memory.getRank();
  if (int64_t(op.getPosition().size()) != rank)
    return op.emitOpError("needs an index for each of the ")
           << rank << " axes of " << memory << ", but has "
           << op.getPosition().size();
  if (Type element = getSignlessType(memory.getElementType());
      getElementTypeOrSelf(moved) != element)
    return op.emitOpError("needs elements of ")
           << element << " for " << memory << ", but has " << moved;
  if (op.isIndexed() && failed(verifyColumns(op)))
    return failure();

  SmallVector<int64_t, 2> axes = getListedAxes(op);
  for (int64_t axis : axes)
    if (axis < 0 || axis >= rank || llvm::count(axes, axis) > 1 ||
        !op.getPosition()[axis].getType().isIndex())
      return op.emitOpError("must run along different axes below ")
             << rank << " whose position is an index, but runs along [" << axes
             << "]";
  size_t most = !isTile(moved) ? 0 : op.isIndexed() ? 1 : 2, least = 0;
  if (isTile(moved))
    least = llvm::count_if(ArrayRef<Extent>(getShape(moved)).take_back(most),
                           [](Extent extent) { return extent != 1; });
  if (axes.size() < least || axes.size() > most)
    return op.emitOpError("needs ")
           << (axes.size() < least ? least : most) << " axes to run along for "
           << moved << ", but has [" << axes << "]";
  if (op.getRowEnd() && !op.getAxes()[0])
    return op.emitOpError("has an 'until', and so needs an axis for its rows");
  return success();
}

static LogicalResult verifyRead(AccessOpInterface op, Value padding) {
  Type element = getElementTypeOrSelf(op.getValue());
  if (padding && padding.getType() != element)
    return op.emitOpError("needs padding of ")
           << element << ", but has " << padding.getType();
  return verifyAccess(op);
}

static bool isWide(Type type) { return type.getIntOrFloatBitWidth() >= 32; }

static LogicalResult verifyWrite(AccessOpInterface op,
                                 std::optional<FoldKind> atomic) {
  Type element = getElementTypeOrSelf(op.getValue());
  if (atomic &&
      !(isWide(element) && (atomic == FoldKind::Sum ||
                            (atomic == FoldKind::Max && element.isInteger()))))
    return op.emitOpError("can be an atomic 'sum' of f32, f64, i32 or i64, or "
                          "'max' of i32 or i64, but is '")
           << stringifyEnum(*atomic) << "' of " << element;
  return verifyAccess(op);
}

LogicalResult LoadOp::verify() { return verifyRead(*this, getPadding()); }
LogicalResult GatherOp::verify() { return verifyRead(*this, getPadding()); }
LogicalResult StoreOp::verify() { return verifyWrite(*this, getAtomic()); }
LogicalResult ScatterOp::verify() { return verifyWrite(*this, getAtomic()); }

//===----------------------------------------------------------------------===//
// Arithmetic across elements
//===----------------------------------------------------------------------===//

static LogicalResult verifyResult(Operation *op, Type expected) {
  if (op->getResult(0).getType() != expected)
    return op->emitOpError("must give ")
           << expected << ", but gives " << op->getResult(0).getType();
  return success();
}

LogicalResult MmaOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  Type x = lhs.getElementType(), y = rhs.getElementType();
  if (x.isInteger(8) ? y != x : !x.isFloat() || !y.isFloat())
    return emitOpError("multiplies floats by floats, or i8 by i8, but has ")
           << x << " and " << y;
  if (getShape(lhs)[1] != getShape(rhs)[0])
    return emitOpError("needs as many columns in its first operand as rows in "
                       "its second, but has ")
           << lhs << " and " << rhs;
  Builder b(getContext());
  Type sum = x.isInteger()            ? Type(b.getI32Type())
             : x.isF64() || y.isF64() ? b.getF64Type()
                                      : b.getF32Type();
  return verifyResult(*this,
                      getTileType({getShape(lhs)[0], getShape(rhs)[1]}, sum));
}

static LogicalResult verifyFold(Operation *op, FoldKind kind, Type element) {
  if (kind > FoldKind::Min || !isWide(element))
    return op->emitOpError("takes the 'sum', 'max' or 'min' of f32, f64, i32 "
                           "or i64, but has '")
           << stringifyEnum(kind) << "' of " << element;
  return success();
}

LogicalResult tile::ReduceOp::verify() {
  Type element = getElementTypeOrSelf(getTile());
  if (failed(verifyFold(*this, getKind(), element)))
    return failure();
  if (getQuiet() && (getKind() == FoldKind::Sum || !element.isFloat()))
    return emitOpError("can be 'quiet' only as an extreme of floats");
  std::optional<uint64_t> side = getSide();
  if (!side)
    return verifyResult(*this, element);
  Shape shape = getShape(getTile().getType());
  shape[*side] = 1;
  return verifyResult(*this, getTileType(shape, element));
}

LogicalResult ScanOp::verify() {
  return verifyFold(*this, getKind(), getType().getElementType());
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

LogicalResult IotaOp::verify() {
  return verifyResult(*this, getTileType(getShape(getType()),
                                         IntegerType::get(getContext(), 32)));
}

LogicalResult BroadcastOp::verify() {
  Type source = getSource().getType();
  Shape shape = getShape(getType());
  if (isTile(source))
    for (auto [from, to] : llvm::zip_equal(getShape(source), shape))
      if (from != 1 && from != to)
        return emitOpError("can repeat only a side of extent 1, but makes ")
               << getType() << " of " << source;
  return verifyResult(*this, getTileType(shape, getElementTypeOrSelf(source)));
}

LogicalResult TransposeOp::verify() {
  auto [rows, columns] = getShape(getTile().getType());
  return verifyResult(
      *this, getTileType({columns, rows}, getElementTypeOrSelf(getTile())));
}
