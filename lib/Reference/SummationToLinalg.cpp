//===- SummationToLinalg.cpp - A product's definition in linalg -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Summation.h"

#include "CK/Runtime/Value.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A factor's three arguments.
struct FactorBuffers {
  Value values, radii, table;
};

/// One factor of one term.
struct Element {
  Value value;
  /// Null if it is 0.
  Value radius;
};

class SumBuilder {
public:
  SumBuilder(const Summation &summation, ImplicitLocOpBuilder &b)
      : summation(summation), b(b) {}

  void buildFunction();

private:
  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value real(double value) {
    return arith::ConstantOp::create(b, b.getF64FloatAttr(value));
  }
  Value addScaled(Value sum, Value value, int64_t factor) {
    return arith::AddIOp::create(
        b, sum, arith::MulIOp::create(b, value, index(factor)));
  }
  Value keepIf(Value condition, Value value) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(value.getType()));
    return arith::SelectOp::create(b, condition, value, zero);
  }
  Value add(Value x, Value y) {
    return arith::AddFOp::create(b, x, y, arith::FastMathFlags::reassoc);
  }
  Value multiply(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value magnitude(Value x) {
    if (x.getType().isInteger())
      x = arith::SIToFPOp::create(b, b.getF64Type(), x);
    return math::AbsFOp::create(b, x);
  }

  Value keepLeast(Value x, Value y) { return arith::MinSIOp::create(b, x, y); }
  Value getLowestBit(Value size);
  Value timesRadius(Value size, Value radius);

  Type getStorageType(CKType type);
  Value viewSummedAxes(Value buffer, Value count);
  Value decode(Value stored, unsigned factor);
  Element gatherWindowed(Value &inside);
  SmallVector<Value> addTerm(Element whole, ValueRange sums);

  const Summation &summation;
  ImplicitLocOpBuilder &b;
  FactorBuffers buffers[2];
  Value zeroPoints[2];
  DenseMap<char, Value> coordinates;
};
} // namespace

/// 8-bit floats are bytes here, since upstream cannot lower them for the host.
Type SumBuilder::getStorageType(CKType type) {
  switch (type) {
  case CKTypeF64:
    return b.getF64Type();
  case CKTypeF32:
    return b.getF32Type();
  case CKTypeF16:
    return b.getF16Type();
  case CKTypeBF16:
    return b.getBF16Type();
  default:
    return b.getIntegerType(8 * ckTypeGetSize(type));
  }
}

/// The slice of the whole factor that belongs to this element.
Value SumBuilder::viewSummedAxes(Value buffer, Value count) {
  const Summation::Factor &whole = summation.whole;
  Value offset = index(0);
  for (auto [axis, letter] : llvm::enumerate(whole.term))
    if (Value coordinate = coordinates.lookup(letter))
      offset = addScaled(offset, coordinate, whole.values.strides[axis]);
  SmallVector<OpFoldResult> sizes, strides;
  for (char letter : summation.summed) {
    sizes.push_back(sizes.empty() ? count
                                  : index(summation.getSummedExtent(letter)));
    strides.push_back(index(whole.values.strides[whole.term.find(letter)]));
  }
  return memref::ReinterpretCastOp::create(b, buffer, offset, sizes, strides);
}

/// Gives an i32 without its zero point, or an f64.
Value SumBuilder::decode(Value stored, unsigned factor) {
  CKType type = (factor ? summation.windowed : summation.whole).values.type;
  if (type == CKTypeF64)
    return stored;
  if (stored.getType().isFloat())
    return arith::ExtFOp::create(b, b.getF64Type(), stored);
  if (ckrt::isFloat(type)) {
    Value entry = arith::IndexCastUIOp::create(b, b.getIndexType(), stored);
    return memref::LoadOp::create(b, buffers[factor].table, entry);
  }
  if (type == CKTypeUI8)
    stored = arith::ExtUIOp::create(b, b.getI32Type(), stored);
  else if (type == CKTypeI8)
    stored = arith::ExtSIOp::create(b, b.getI32Type(), stored);
  if (summation.isInteger)
    return arith::SubIOp::create(b, stored, zeroPoints[factor]);
  return arith::SIToFPOp::create(b, b.getF64Type(), stored);
}

Element SumBuilder::gatherWindowed(Value &inside) {
  using Predicate = arith::CmpIPredicate;
  const Summation::Factor &factor = summation.windowed;
  inside = arith::ConstantIntOp::create(b, 1, 1);
  for (const Summation::Window &window : summation.windows) {
    Value scaled = addScaled(index(window.offset), coordinates[window.position],
                             window.step);
    scaled = addScaled(scaled, coordinates[window.tap], window.tapStep);
    // A negative number, read as unsigned, is out of range as well.
    Value divisor = index(window.divisor);
    Value coordinate = arith::DivSIOp::create(b, scaled, divisor);
    Value extent = index(factor.values.shape[factor.term.find(window.letter)]);
    Value valid = arith::AndIOp::create(
        b, arith::CmpIOp::create(b, Predicate::ult, coordinate, extent),
        arith::CmpIOp::create(b, Predicate::eq, index(0),
                              arith::RemSIOp::create(b, scaled, divisor)));
    coordinates[window.letter] = keepIf(valid, coordinate);
    inside = arith::AndIOp::create(b, inside, valid);
  }

  Value offset = index(0);
  for (auto [axis, letter] : llvm::enumerate(factor.term))
    offset =
        addScaled(offset, coordinates[letter], factor.values.strides[axis]);
  Value stored = memref::LoadOp::create(b, buffers[1].values, offset);
  Element element = {keepIf(inside, decode(stored, 1)), nullptr};
  if (factor.radii)
    element.radius =
        keepIf(inside, memref::LoadOp::create(b, buffers[1].radii, offset));
  return element;
}

/// As the function of that name in Folds.h, for a `size` that is not negative.
/// The result is a double's bits, whose minimum vectorizes as an integer's.
Value SumBuilder::getLowestBit(Value size) {
  using Predicate = arith::CmpIPredicate;
  auto integer = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  auto isZero = [&](Value value) -> Value {
    return arith::CmpIOp::create(b, Predicate::eq, value, integer(0));
  };
  Value bits = arith::BitcastOp::create(b, b.getI64Type(), size);
  Value rest = arith::BitcastOp::create(
      b, b.getF64Type(),
      arith::AndIOp::create(b, bits,
                            arith::SubIOp::create(b, bits, integer(1))));
  Value lowest = arith::BitcastOp::create(b, b.getI64Type(),
                                          arith::SubFOp::create(b, size, rest));
  lowest = arith::SelectOp::create(
      b, isZero(arith::ShLIOp::create(b, bits, integer(12))), bits, lowest);
  return arith::SelectOp::create(b, isZero(bits), integer(INT64_MAX), lowest);
}

/// A radius of 0 adds nothing, even beside an infinity.
Value SumBuilder::timesRadius(Value size, Value radius) {
  return keepIf(
      arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, radius, real(0)),
      multiply(size, radius));
}

/// Gives the fields of `Sums` after one more term.
SmallVector<Value> SumBuilder::addTerm(Element x, ValueRange sums) {
  Value inside;
  Element y = gatherWindowed(inside);
  if (summation.skipsOutside)
    x.value = keepIf(inside, x.value);

  Value total = sums[0], magnitudes = sums[1], radius = sums[2],
        quantum = sums[3];
  if (summation.isInteger) {
    total = arith::AddIOp::create(b, total,
                                  arith::MulIOp::create(b, x.value, y.value));
  } else {
    Value term = multiply(x.value, y.value);
    total = add(total, term);
    magnitudes = add(magnitudes, magnitude(term));
    quantum = keepLeast(quantum, getLowestBit(magnitude(term)));
    auto isTiny = [&](Value value, const Summation::Factor &factor) -> Value {
      return arith::CmpFOp::create(b, arith::CmpFPredicate::OLT,
                                   magnitude(value), real(factor.flushBelow));
    };
    Value mayFlush = arith::OrIOp::create(b, isTiny(x.value, summation.whole),
                                          isTiny(y.value, summation.windowed));
    radius = add(radius, keepIf(mayFlush, magnitude(term)));
  }

  if (x.radius)
    radius = add(radius, timesRadius(magnitude(y.value), x.radius));
  if (y.radius)
    radius = add(radius, timesRadius(magnitude(x.value), y.radius));
  if (x.radius && y.radius)
    radius = add(radius, multiply(x.radius, y.radius));
  return {total, magnitudes, radius, quantum};
}

void SumBuilder::buildFunction() {
  Type f64 = b.getF64Type();
  constexpr size_t word = sizeof(int64_t);
  SmallVector<Type> types = {
      MemRefType::get(sizeof(SumRequest) / word, b.getIndexType()),
      MemRefType::get(sizeof(Sums) / word, f64)};
  for (const Summation::Factor *factor :
       {&summation.whole, &summation.windowed}) {
    CKType type = factor->values.type;
    int64_t span = *ckrt::getElementSpan(factor->values);
    types.append({MemRefType::get(span, getStorageType(type)),
                  MemRefType::get(span, f64), MemRefType::get(256, f64)});
  }
  auto function = func::FuncOp::create(b, "sum", b.getFunctionType(types, {}));
  b.setInsertionPointToStart(function.addEntryBlock());
  ValueRange arguments = function.getArguments();

  auto read = [&](size_t offset) -> Value {
    return memref::LoadOp::create(b, arguments[0], index(offset / word));
  };
  for (unsigned i : {0, 1}) {
    buffers[i] = {arguments[2 + 3 * i], arguments[3 + 3 * i],
                  arguments[4 + 3 * i]};
    zeroPoints[i] = arith::IndexCastOp::create(
        b, b.getI32Type(), read(offsetof(SumRequest, zeroPoints) + i * word));
  }
  for (auto [axis, letter] : llvm::enumerate(summation.resultTerm))
    coordinates[letter] = read(offsetof(SumRequest, coordinates) + axis * word);
  if (!summation.summed.empty())
    coordinates[summation.summed[0]] = read(offsetof(SumRequest, begin));

  Value count = read(offsetof(SumRequest, count));
  SmallVector<Value> inputs = {viewSummedAxes(buffers[0].values, count)};
  if (summation.whole.radii)
    inputs.push_back(viewSummedAxes(buffers[0].radii, count));
  SmallVector<Value> sums;
  for (Type type : {summation.isInteger ? b.getI32Type() : f64, f64, f64}) {
    sums.push_back(memref::AllocaOp::create(b, MemRefType::get({}, type)));
    memref::StoreOp::create(
        b, arith::ConstantOp::create(b, b.getZeroAttr(type)), sums.back());
  }

  Value quantumField = index(offsetof(Sums, quantum) / word);
  sums.push_back(
      memref::AllocaOp::create(b, MemRefType::get({}, b.getI64Type())));
  memref::StoreOp::create(
      b,
      arith::BitcastOp::create(
          b, b.getI64Type(),
          memref::LoadOp::create(b, arguments[1], quantumField)),
      sums.back());

  unsigned numLoops = summation.summed.size();
  SmallVector<AffineMap> maps(inputs.size(),
                              b.getMultiDimIdentityMap(numLoops));
  maps.append(sums.size(), AffineMap::get(numLoops, 0, b.getContext()));
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::reduction);
  // The callback's builder is `b` itself, moved into the body.
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    for (auto [loop, letter] : llvm::enumerate(summation.summed))
      coordinates[letter] = addScaled(loop ? index(0) : coordinates[letter],
                                      linalg::IndexOp::create(b, loop), 1);
    Element whole = {decode(elements[0], 0),
                     summation.whole.radii ? elements[1] : nullptr};
    linalg::YieldOp::create(b, addTerm(whole, elements.take_back(sums.size())));
  };
  linalg::GenericOp::create(b, inputs, sums, maps, iterators, buildBody);

  Value quantum = memref::LoadOp::create(b, sums.pop_back_val());
  memref::StoreOp::create(b, arith::BitcastOp::create(b, f64, quantum),
                          arguments[1], quantumField);
  for (auto [field, sum] : llvm::enumerate(sums)) {
    Value part = memref::LoadOp::create(b, sum);
    if (part.getType().isInteger())
      part = arith::SIToFPOp::create(b, f64, part);
    Value before = memref::LoadOp::create(b, arguments[1], index(field));
    memref::StoreOp::create(b, add(before, part), arguments[1], index(field));
  }
  func::ReturnOp::create(b);
}

OwningOpRef<ModuleOp> ck::lowerToLinalg(const Summation &summation,
                                        Location loc) {
  loc.getContext()
      ->loadDialect<arith::ArithDialect, func::FuncDialect,
                    linalg::LinalgDialect, math::MathDialect,
                    memref::MemRefDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto b = ImplicitLocOpBuilder::atBlockEnd(loc, module->getBody());
  SumBuilder(summation, b).buildFunction();
  return module;
}
