//===- TileProgram.cpp - Writing a kernel on tiles ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "TileProgram.h"

#include "../ScalarCode.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tiles;
using tile::isTile;
using tile::Shape;

static Shape getShapeOf(Value value) {
  return isTile(value.getType()) ? tile::getShape(value.getType())
                                 : Shape{1, 1};
}

/// The type of `like`, with other elements.
static Type withElements(Value like, Type element) {
  return isTile(like.getType()) ? tile::getTileType(getShapeOf(like), element)
                                : element;
}

//===----------------------------------------------------------------------===//
// The kernel and its arguments
//===----------------------------------------------------------------------===//

TileProgram::TileProgram(ImplicitLocOpBuilder &host)
    : b(host.getLoc(), host.getContext()), i32(b.getI32Type()),
      f32(b.getF32Type()), host(host), spec(host.getContext()) {
  b.createBlock(&body);
}

Int TileProgram::addAxis(Int extent, tile::Extent step, Int spare) {
  AffineExpr size =
      step.letter ? b.getAffineDimExpr(tile::kSizeLetters.find(step.letter))
                  : b.getAffineConstantExpr(step.number);
  spec.addAxis(kernel::AxisKind::Batch,
               spec.getExpression(host, extent) +
                   size * spec.getExpression(host, spare));
  Value index = body.insertArgument(steps.size(), b.getIndexType(), b.getLoc());
  steps.push_back(step.letter ? Attribute(b.getStringAttr(Twine(step.letter)))
                              : b.getI64IntegerAttr(step.number));
  return extent.is(1) && spare.is(0) ? Int(0) : Int(b, index).castTo(i32);
}

void TileProgram::finish(Int condition, ScheduleAttr schedule) {
  if (condition.is(0) || llvm::any_of(spec.axes, [](kernel::Axis axis) {
        return axis.extent == 0;
      }))
    return;
  // Passes take every load for one that runs.
  body.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  auto op = kernel::TilesOp::create(
      host, b.getLoc(), condition.getBool(host), spec.symbols, sources,
      b.getAttr<kernel::AxesAttr>(spec.axes), b.getArrayAttr(steps),
      b.getArrayAttr(views), schedule, /*variant=*/nullptr,
      b.getDenseI32ArrayAttr(unaligned));
  op.getBodyRegion().takeBody(body);
}

Value TileProgram::addSource(Value source, Type type) {
  sources.push_back(source);
  return body.addArgument(type, b.getLoc());
}

Int TileProgram::pass(Int extent) {
  if (extent.getConstant())
    return extent;
  Value source = extent.getIndex(host);
  Value &argument = arguments[{source, {}, {}}];
  if (!argument)
    argument = addSource(source, source.getType());
  // The bounds keep masks off the accesses that it leads to.
  return ck::min(ck::max(Int(b, argument).castTo(i32), 0), kMaxExtent);
}

Value TileProgram::capture(Value scalar) {
  // The host cannot compute all that a kernel can.
  if (Operation *op = scalar.getDefiningOp(); isScalarOp(op)) {
    IRMapping mapping;
    for (Value operand : op->getOperands())
      mapping.map(operand, capture(operand));
    b.clone(*op, mapping);
    return mapping.lookup(scalar);
  }
  Value &argument = arguments[{scalar, {}, {}}];
  if (!argument)
    argument = addSource(scalar, scalar.getType());
  return argument;
}

Int TileProgram::getSize(tile::Extent extent) {
  if (!extent.letter)
    return extent.number;
  return Int(b, tile::SizeOp::create(b, StringRef(&extent.letter, 1)))
      .castTo(i32);
}

Value TileProgram::getArgument(const Tensor &tensor, bool isOutput,
                               bool addsUnitAxis) {
  kernel::View view = describe(host, spec, tensor.storage);
  if (addsUnitAxis)
    view.push_back({b.getAffineDimExpr(view.size()), b.getAffineConstantExpr(1),
                    b.getAffineConstantExpr(0)});
  auto shape = llvm::map_to_vector(view, [](const kernel::Coordinate &axis) {
    return kernel::getConstant(axis.bound).value_or(ShapedType::kDynamic);
  });
  Type element = tensor.getElementType();
  Type type = isOutput ? Type(MemRefType::get(shape, element))
                       : RankedTensorType::get(shape, element);
  Attribute attr = b.getAttr<kernel::ViewAttr>(view);
  Value &argument = arguments[{tensor.storage.buffer, attr, type}];
  if (argument)
    return argument;
  if (tensor.isMinor)
    unaligned.push_back(sources.size());
  views.push_back(attr);
  return argument = addSource(tensor.storage.buffer, type);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value TileProgram::getIndices(const Index &index, Shape shape) {
  if (index.column)
    return index.column;
  if (!index.side)
    return index.first.get(b, i32);
  shape[1 - *index.side] = 1;
  Value offsets =
      tile::IotaOp::create(b, tile::getTileType(shape, i32), *index.side);
  return index.first.is(0) ? offsets : add(offsets, index.first);
}

TileProgram::Access TileProgram::locate(const Tensor &tensor,
                                        const Place &place, bool isOutput) {
  Access access;
  access.isIndexed = llvm::any_of(tensor.term, [&](char letter) {
    return bool(place.indices.at(letter).column);
  });
  std::array<std::optional<int64_t>, 2> axes;
  for (auto [axis, letter] : llvm::enumerate(tensor.term)) {
    const Index &index = place.indices.at(letter);
    if (index.column || (access.isIndexed && index.side == 0)) {
      Value column = getIndices(index, place.shape);
      access.position.push_back(
          index.end ? where(isLess(column, *index.end), column, -1) : column);
      access.shape[0] = place.shape[0];
      continue;
    }
    access.position.push_back(index.first.getIndex(b));
    if (!index.side)
      continue;
    axes[*index.side] = axis;
    access.shape[*index.side] = place.shape[*index.side];
    if (index.end)
      access.end = index.end->getIndex(b);
  }
  // A gather takes its last axis for the columns, unless that is indexed too.
  bool addsUnitAxis =
      access.isIndexed && !axes[1] && !isTile(access.position.back().getType());
  if (addsUnitAxis)
    access.position.push_back(Int(0).getIndex(b));
  SmallVector<int64_t, 2> along;
  for (std::optional<int64_t> axis : axes)
    if (axis)
      along.push_back(*axis);
  if (!along.empty())
    access.along = b.getDenseI64ArrayAttr(along);
  access.memory = getArgument(tensor, isOutput, addsUnitAxis);
  return access;
}

Value TileProgram::load(const Tensor &tensor, const Place &place,
                        Value padding) {
  Access access = locate(tensor, place, /*isOutput=*/false);
  Type type = getSignlessType(tensor.getElementType());
  if (access.along || access.isIndexed)
    type = tile::getTileType(access.shape, type);
  auto create = [&]<typename OpTy>() -> Value {
    return OpTy::create(b, type, access.memory, access.position, access.along,
                        access.end, padding);
  };
  return access.isIndexed ? create.operator()<tile::GatherOp>()
                          : create.operator()<tile::LoadOp>();
}

void TileProgram::store(Value value, const Tensor &tensor, const Place &place,
                        bool isAtomic) {
  Access access = locate(tensor, place, /*isOutput=*/true);
  value = convert(value, getSignlessType(tensor.getElementType()));
  if (access.along || access.isIndexed)
    value = broadcast(value, access.shape);
  else if (isTile(value.getType()))
    access.along = b.getDenseI64ArrayAttr({});
  auto atomic = isAtomic ? b.getAttr<FoldKindAttr>(FoldKind::Sum) : nullptr;
  auto create = [&]<typename OpTy>() {
    OpTy::create(b, value, access.memory, access.position, access.along,
                 access.end, atomic);
  };
  access.isIndexed ? create.operator()<tile::ScatterOp>()
                   : create.operator()<tile::StoreOp>();
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

static SmallVector<Value> read(ArrayRef<Value *> places) {
  return SmallVector<Value>(llvm::make_pointee_range(places));
}

static void write(ArrayRef<Value *> places, ValueRange values) {
  for (auto [place, value] : llvm::zip_equal(places, values))
    *place = value;
}

void TileProgram::loop(Int begin, Int end, Int step, ArrayRef<Value *> carried,
                       function_ref<void(Int)> buildBody) {
  if (begin.is(0) && end.is(1))
    return buildBody(0);
  Value from = begin.getIndex(b), to = end.getIndex(b), by = step.getIndex(b);
  auto op = scf::ForOp::create(b, from, to, by, read(carried),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(op.getBody());
  write(carried, op.getRegionIterArgs());
  buildBody(Int(b, op.getInductionVar()).castTo(i32));
  scf::YieldOp::create(b, read(carried));
  b.setInsertionPointAfter(op);
  write(carried, op.getResults());
}

void TileProgram::branch(Int condition, ArrayRef<Value *> values,
                         function_ref<void()> buildBody) {
  if (condition.is(0))
    return;
  if (condition.is(1))
    return buildBody();
  SmallVector<Value> before = read(values);
  auto op = scf::IfOp::create(b, ValueRange(before).getTypes(),
                              condition.getBool(b), /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  b.setInsertionPointToStart(op.thenBlock());
  buildBody();
  scf::YieldOp::create(b, read(values));
  b.setInsertionPointToStart(op.elseBlock());
  scf::YieldOp::create(b, before);
  b.setInsertionPointAfter(op);
  write(values, op.getResults());
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value TileProgram::broadcast(Value value, Shape shape) {
  // Tiles hold no `index`.
  if (value.getType().isIndex())
    value = arith::IndexCastOp::create(b, b.getI64Type(), value);
  Type type = tile::getTileType(shape, getElementTypeOrSelf(value));
  return value.getType() == type ? value
                                 : tile::BroadcastOp::create(b, type, value);
}

Value TileProgram::fill(Shape shape, double number) {
  return broadcast(createFloat(b, f32, number), shape);
}

SmallVector<Value, 3> TileProgram::align(ArrayRef<Operand> operands) {
  Type element;
  std::optional<Shape> shape;
  for (const Operand &operand : operands) {
    const Value *value = std::get_if<Value>(&operand);
    if (!value)
      continue;
    element = getElementTypeOrSelf(*value);
    if (!isTile(value->getType()))
      continue;
    Shape own = getShapeOf(*value);
    shape = shape.value_or(own);
    for (auto [all, extent] : llvm::zip_equal(*shape, own))
      all = extent == 1 ? all : extent;
  }
  return llvm::map_to_vector<3>(operands, [&](const Operand &operand) {
    const Int *integer = std::get_if<Int>(&operand);
    const double *real = std::get_if<double>(&operand);
    Value value = integer ? integer->get(b, element ? element : i32)
                  : real  ? createFloat(b, element ? element : f32, *real)
                          : std::get<Value>(operand);
    return shape ? broadcast(value, *shape) : value;
  });
}

Value TileProgram::transpose(Value value) {
  if (!isTile(value.getType()))
    return value;
  auto [rows, columns] = getShapeOf(value);
  return tile::TransposeOp::create(
      b, tile::getTileType({columns, rows}, getElementTypeOrSelf(value)),
      value);
}

Value TileProgram::multiply(Value lhs, Value rhs, Value acc) {
  return tile::MmaOp::create(
      b, lhs, rhs,
      acc ? acc : fill({getShapeOf(lhs)[0], getShapeOf(rhs)[1]}, 0));
}

Value TileProgram::reduce(FoldKind kind, Value value, int side) {
  Shape shape = getShapeOf(value);
  shape[side] = 1;
  Type element = getElementTypeOrSelf(value);
  return tile::ReduceOp::create(b, tile::getTileType(shape, element), kind,
                                value, b.getI64IntegerAttr(side),
                                kind == FoldKind::Max && element.isFloat());
}

Value TileProgram::convert(Value value, Type element) {
  Type from = getElementTypeOrSelf(value), type = withElements(value, element);
  if (from == element)
    return value;
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (from.isInteger())
    return widens ? Value(arith::ExtSIOp::create(b, type, value))
                  : arith::TruncIOp::create(b, type, value);
  if (widens)
    return arith::ExtFOp::create(b, type, value);
  return arith::TruncFOp::create(b, type,
                                 from.isF64() ? value : convert(value, f32));
}

Value TileProgram::bitcast(Value value, Type element) {
  return b.createOrFold<arith::BitcastOp>(withElements(value, element), value);
}

Value TileProgram::isLess(Operand l, Operand r) {
  SmallVector<Value, 3> x = align({l, r});
  if (isa<FloatType>(getElementTypeOrSelf(x[0])))
    return b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLT, x[0], x[1]);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, x[0], x[1]);
}

Value TileProgram::isEqual(Operand l, Operand r) {
  SmallVector<Value, 3> x = align({l, r});
  if (isa<FloatType>(getElementTypeOrSelf(x[0])))
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x[0], x[1]);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, x[0], x[1]);
}

Value TileProgram::both(Value l, Value r) {
  return l && r ? apply<arith::AndIOp>({l, r}) : l ? l : r;
}

Value TileProgram::where(Value condition, Operand yes, Operand no) {
  SmallVector<Value, 3> choices = align({yes, no});
  if (!condition)
    return choices[0];
  SmallVector<Value, 3> x = align({condition, choices[0], choices[1]});
  return b.createOrFold<arith::SelectOp>(x[0], x[1], x[2]);
}

Value TileProgram::exp2(Value value) {
  return math::Exp2Op::create(b, value, arith::FastMathFlags::afn);
}

//===----------------------------------------------------------------------===//
// Users' scalar code
//===----------------------------------------------------------------------===//

Value TileProgram::lookUp(const IRMapping &mapping, Value value) {
  Value copy = mapping.lookupOrNull(value);
  return copy ? copy : capture(value);
}

void TileProgram::cloneOnTiles(Operation &op, IRMapping &mapping) {
  SmallVector<Value, 3> operands =
      align(llvm::map_to_vector(op.getOperands(), [&](Value operand) {
        return Operand(lookUp(mapping, operand));
      }));
  bool hasTiles = !operands.empty() && isTile(operands.front().getType());
  auto getElement = [&](Value result) {
    return result.getType().isIndex() ? b.getI64Type() : result.getType();
  };
  if (hasTiles && isa<arith::IndexCastOp, arith::IndexCastUIOp>(op)) {
    Value result = op.getResult(0), value = operands.front();
    if (isa<arith::IndexCastUIOp>(op) &&
        !getElementTypeOrSelf(value).isInteger(64))
      value =
          arith::ExtUIOp::create(b, withElements(value, b.getI64Type()), value);
    return mapping.map(result, convert(value, getElement(result)));
  }
  IRMapping own;
  own.map(op.getOperands(), operands);
  Operation *copy = b.clone(op, own);
  if (hasTiles)
    for (Value result : copy->getResults())
      result.setType(withElements(operands.front(), getElement(result)));
  mapping.map(op.getResults(), copy->getResults());
}

void TileProgram::inlineOp(Operation &op, IRMapping &mapping,
                           IndexBuilder getIndex) {
  auto index = dyn_cast<IndexOp>(op);
  if (!index)
    return cloneOnTiles(op, mapping);
  Value value = getIndex(index.getLetters());
  mapping.map(index.getResult(), isTile(value.getType())
                                     ? convert(value, b.getI64Type())
                                     : Int(b, value).getIndex(b));
}

Value TileProgram::inlineCode(Block &code, IRMapping &mapping,
                              IndexBuilder getIndex) {
  for (Operation &op : code.without_terminator())
    inlineOp(op, mapping, getIndex);
  return lookUp(mapping, code.getTerminator()->getOperand(0));
}

Value TileProgram::map(
    ValueRange operands,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> build) {
  Block code;
  IRMapping mapping;
  for (Value operand : operands)
    mapping.map(code.addArgument(getElementTypeOrSelf(operand), b.getLoc()),
                operand);
  ImplicitLocOpBuilder scalars(b.getLoc(), b.getContext());
  scalars.setInsertionPointToEnd(&code);
  Value result = build(scalars, code.getArguments());
  for (Operation &op : code)
    cloneOnTiles(op, mapping);
  return mapping.lookup(result);
}

Value TileProgram::convertAs(Value value, Type from, Type to) {
  return map(value, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    return convertElement(b, elements[0], from, to);
  });
}
