//===- ExpandReductions.cpp - Named reductions to ck.reduce ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Expansion.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// The body of the `ck.reduce` that replaces `op`. Each `build` gives what it
/// yields.
class Body {
public:
  Body(ImplicitLocOpBuilder &b, Operation *op, const ReductionLetters &letters,
       ValueRange elements)
      : b(b), op(op), letters(letters), elements(elements),
        real(getRealType(op)) {}

  SmallVector<Value> build(AggregateOp aggregate);
  SmallVector<Value> build(SoftmaxOp);
  SmallVector<Value> build(NormOp norm);
  SmallVector<Value> build(RmsNormOp norm);
  SmallVector<Value> build(QuantizeOp);
  SmallVector<Value> build(NormBwdDataOp);
  SmallVector<Value> build(NormBwdWeightOp);
  SmallVector<Value> build(PoolOp pool);
  SmallVector<Value> build(PoolBwdOp pool);
  SmallVector<Value> build(Im2ColOp);
  SmallVector<Value> build(Col2ImOp) { return {finish(sum(getSummand()))}; }

private:
  Type getInputType(unsigned input = 0) {
    return getElementTypeOrSelf(op->getOperand(input));
  }
  Type getResultType(unsigned result = 0) {
    return getElementTypeOrSelf(op->getResult(result));
  }
  Value get(unsigned input, Type type) {
    return convertElement(b, elements[input], getInputType(input), type);
  }
  Real getReal(unsigned input) { return {b, get(input, real)}; }
  Real toReal(Value value) {
    if (value.getType().isIndex())
      value = arith::IndexCastOp::create(b, b.getI64Type(), value);
    return {b, convertElement(b, value, value.getType(), real)};
  }
  Value finish(Value value, unsigned result = 0) {
    return convertElement(b, value, value.getType(), getResultType(result));
  }
  Value sum(Value value) {
    return FoldOp::create(b, FoldKind::Sum, value).getResult(0);
  }
  Value getIndex(OpFoldResult value) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), value);
  }
  Value getPosition(StringRef among, Type type) {
    return arith::IndexCastOp::create(b, type, IndexOp::create(b, among));
  }

  Value getSummand();
  Value getComparand();
  Value foldExtreme(FoldKind kind);
  Real countPoints();
  Real countOver();
  Real countTaps(ArrayRef<OpFoldResult> window);
  Real countTapsInside(PoolBwdOp pool);
  Real getNormalized();

  ImplicitLocOpBuilder &b;
  Operation *op;
  const ReductionLetters &letters;
  ValueRange elements;
  Type real;
};
} // namespace

/// The first input, in the type that its sum has.
Value Body::getSummand() {
  Type from = getInputType(), to = getResultType();
  if (from.isFloat())
    return get(0, real);
  // A float result must not wrap.
  if (to.isFloat() && from.isInteger(64))
    return get(0, b.getF64Type());
  bool isWide = to.isFloat() || to.isInteger(64);
  return get(0, b.getIntegerType(isWide ? 64 : 32));
}

/// The first input, in a type that folds take.
Value Body::getComparand() {
  Type type = getInputType();
  if (type.isF64() || type.isInteger(64))
    return elements[0];
  return get(0, type.isFloat() ? Type(b.getF32Type()) : b.getI32Type());
}

Value Body::foldExtreme(FoldKind kind) {
  Value extreme = FoldOp::create(b, kind, getComparand()).getResult(0);
  Type type = getInputType();
  if (type.isFloat() || type == extreme.getType())
    return extreme;
  // The extreme of no values is the end of the narrow type.
  auto [low, high] = getIntegerRange(type);
  if (kind == FoldKind::Max)
    return arith::MaxSIOp::create(b, extreme,
                                  createInteger(b, extreme.getType(), low));
  return arith::MinSIOp::create(b, extreme,
                                createInteger(b, extreme.getType(), high));
}

/// How many points a fold combines.
Real Body::countPoints() {
  return toReal(sum(createInteger(b, b.getI64Type(), 1)));
}

/// The same without windows, as a constant if it is one.
Real Body::countOver() {
  auto type = cast<RankedTensorType>(op->getOperand(0).getType());
  double count = 1;
  for (char letter : letters.over) {
    int64_t extent = type.getDimSize(letters.operands[0].find(letter));
    if (ShapedType::isDynamic(extent))
      return countPoints();
    count *= double(extent);
  }
  return {b, createFloat(b, real, count)};
}

Real Body::countTaps(ArrayRef<OpFoldResult> window) {
  Value count = getIndex(window.front());
  for (OpFoldResult taps : window.drop_front())
    count = b.createOrFold<arith::MulIOp>(count, getIndex(taps));
  return toReal(count);
}

/// How many taps of the window of this point's output lie in the image.
Real Body::countTapsInside(PoolBwdOp pool) {
  ConvGeometry geometry = pool.getGeometry();
  auto type = cast<RankedTensorType>(pool.getType(0));
  SmallVector<OpFoldResult, 3> counts;
  for (auto [axis, names, taps] :
       llvm::enumerate(letters.windows, pool.getMixedWindow())) {
    OpFoldResult extent =
        geometry.sizes.empty()
            ? b.getIndexAttr(type.getDimSize(letters.results[0].find(names[0])))
            : geometry.sizes[axis];
    Value output = IndexOp::create(b, names.substr(1, 1));
    Value start =
        arith::MulIOp::create(b, output, getIndex(geometry.strides[axis]));
    Value before =
        arith::SubIOp::create(b, getIndex(geometry.padBegin[axis]), start);
    auto countTapsWithin = [&](Value distance) -> Value {
      distance =
          arith::MaxSIOp::create(b, distance, getIndex(b.getIndexAttr(0)));
      Value count = b.createOrFold<arith::CeilDivUIOp>(
          distance, getIndex(geometry.dilations[axis]));
      return arith::MinSIOp::create(b, count, getIndex(taps));
    };
    Value first = countTapsWithin(before);
    Value end =
        countTapsWithin(arith::AddIOp::create(b, before, getIndex(extent)));
    counts.push_back(arith::SubIOp::create(b, end, first).getResult());
  }
  return countTaps(counts);
}

SmallVector<Value> Body::build(AggregateOp aggregate) {
  auto findExtreme = [&](FoldKind kind) {
    Value x = getComparand();
    return FoldOp::create(b, kind,
                          {x, getPosition(letters.over, getResultType())})
        .getResult(1);
  };
  switch (aggregate.getKind()) {
  case AggregateKind::Sum:
    return {finish(sum(getSummand()))};
  case AggregateKind::Product:
    return {finish(
        FoldOp::create(b, FoldKind::Product, getSummand()).getResult(0))};
  case AggregateKind::Mean: {
    Real total = toReal(sum(getSummand()));
    return {finish((total / countOver()).value)};
  }
  case AggregateKind::Max:
    return {finish(foldExtreme(FoldKind::Max))};
  case AggregateKind::Min:
    return {finish(foldExtreme(FoldKind::Min))};
  case AggregateKind::ArgMax:
    return {findExtreme(FoldKind::ArgMax)};
  case AggregateKind::ArgMin:
    return {findExtreme(FoldKind::ArgMin)};
  case AggregateKind::AMax:
    break;
  }
  if (getInputType().isFloat()) {
    Real largest = getReal(0).apply<math::AbsFOp>().fold(FoldKind::Max);
    return {finish(largest.apply<arith::MaximumFOp>(largest.like(0)).value)};
  }
  // The magnitude of the least i32 is no i32.
  Type type =
      b.getIntegerType(getInputType().getIntOrFloatBitWidth() < 32 ? 32 : 64);
  Value magnitude = math::AbsIOp::create(b, get(0, type));
  Value largest = FoldOp::create(b, FoldKind::Max, magnitude).getResult(0);
  return {
      finish(arith::MaxSIOp::create(b, largest, createInteger(b, type, 0)))};
}

SmallVector<Value> Body::build(SoftmaxOp) {
  Real x = getReal(0);
  Real power = (x - x.fold(FoldKind::Max)).apply<math::ExpOp>();
  Real total = power.fold(FoldKind::Sum);
  return {finish((power * (total.like(1) / total)).value)};
}

SmallVector<Value> Body::build(NormOp norm) {
  Real x = getReal(0);
  auto moments = FoldOp::create(b, FoldKind::Moments, x.value);
  Real mean = {b, moments.getResult(0)}, variance = {b, moments.getResult(1)};
  Real inverse = (variance + x.like(norm.getEpsilon().convertToDouble()))
                     .apply<math::RsqrtOp>();
  Real y = (x - mean) * inverse;
  if (elements.size() > 1)
    y.value = (y * getReal(1)).value;
  if (elements.size() > 2)
    y.value = (y + getReal(2)).value;
  if (norm.getNumResults() == 1)
    return {finish(y.value)};
  return {finish(y.value), finish(mean.value, 1), finish(inverse.value, 2)};
}

SmallVector<Value> Body::build(RmsNormOp norm) {
  Real x = getReal(0);
  Real mean = (x * x).fold(FoldKind::Sum) / countOver();
  Real inverse = (mean + x.like(norm.getEpsilon().convertToDouble()))
                     .apply<math::RsqrtOp>();
  Real y = x * inverse;
  if (elements.size() > 1)
    y.value = (y * getReal(1)).value;
  if (norm.getNumResults() == 1)
    return {finish(y.value)};
  return {finish(y.value), finish(inverse.value, 1)};
}

SmallVector<Value> Body::build(QuantizeOp) {
  Type type = getResultType();
  double largest =
      type.isInteger()
          ? INT8_MAX
          : APFloat::getLargest(cast<FloatType>(type).getFloatSemantics())
                .convertToDouble();
  Real x = getReal(0);
  Real amax = x.apply<math::AbsFOp>().fold(FoldKind::Max);
  Real scale = {b, finish((amax / x.like(largest)).value, 1)};
  // Of no values, the maximum is minus infinity.
  Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OLE,
                                       scale.value, scale.like(0).value);
  scale.value =
      arith::SelectOp::create(b, isZero, scale.like(1).value, scale.value);
  Real q =
      x / Real{b, convertElement(b, scale.value, scale.value.getType(), real)};
  if (type.isFloat())
    return {finish(q.value), scale.value};
  Value isNaN =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, q.value, q.value);
  q.value = arith::SelectOp::create(b, isNaN, q.like(0).value, q.value);
  Real whole = q.apply<math::RoundEvenOp>();
  Real raised = whole.apply<arith::MaxNumFOp>(q.like(-largest));
  Real clamped = raised.apply<arith::MinNumFOp>(q.like(largest));
  return {finish(arith::FPToSIOp::create(b, b.getI32Type(), clamped.value)),
          scale.value};
}

/// What a normalization made of x, from the operands of its gradients.
Real Body::getNormalized() {
  Real x = getReal(1);
  Real centred = x - getReal(2);
  return centred * getReal(3);
}

SmallVector<Value> Body::build(NormBwdDataOp) {
  Real normalized = getNormalized(), dy = getReal(0), count = countOver();
  if (elements.size() > 4)
    dy.value = (dy * getReal(4)).value;
  Real shift = dy.fold(FoldKind::Sum) / count;
  Real stretch = (dy * normalized).fold(FoldKind::Sum) / count;
  Real centred = dy - shift;
  Real residue = centred - normalized * stretch;
  return {finish((residue * getReal(3)).value)};
}

SmallVector<Value> Body::build(NormBwdWeightOp) {
  Real normalized = getNormalized(), dy = getReal(0);
  return {finish(sum((dy * normalized).value)), finish(sum(dy.value), 1)};
}

SmallVector<Value> Body::build(PoolOp pool) {
  if (pool.getKind() != PoolKind::Max) {
    Real total = toReal(sum(getSummand()));
    Real count = pool.getKind() == PoolKind::Average
                     ? countTaps(pool.getMixedWindow())
                     : countPoints();
    return {finish((total / count).value)};
  }
  if (pool.getNumResults() == 1)
    return {finish(foldExtreme(FoldKind::Max))};
  Value x = getComparand();
  auto best =
      FoldOp::create(b, FoldKind::ArgMax,
                     {x, getPosition(letters.getDerived(), getResultType(1))});
  // A float fold of no values already gives the end of the narrow type.
  bool isNarrowInteger =
      getInputType().isInteger() && getInputType() != x.getType();
  return {
      finish(isNarrowInteger ? foldExtreme(FoldKind::Max) : best.getResult(0)),
      best.getResult(1)};
}

SmallVector<Value> Body::build(PoolBwdOp pool) {
  if (pool.getKind() == PoolKind::Average) {
    Real total = toReal(sum(getSummand()));
    return {finish((total / countTaps(pool.getMixedWindow())).value)};
  }
  if (pool.getKind() == PoolKind::AverageInside) {
    Real dy = getReal(0);
    return {finish(sum((dy / countTapsInside(pool)).value))};
  }
  std::string pixel;
  for (StringRef window : letters.windows)
    pixel += window[0];
  Value dy = getSummand();
  Value isChosen =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, elements[1],
                            getPosition(pixel, getInputType(1)));
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(dy.getType()));
  return {finish(sum(arith::SelectOp::create(b, isChosen, dy, zero)))};
}

SmallVector<Value> Body::build(Im2ColOp) { return {get(0, getResultType())}; }

template <typename OpTy>
static LogicalResult expandReduction(OpTy op, PatternRewriter &rewriter) {
  ReductionLetters letters = op.getLetters();
  SmallVector<OpFoldResult, 3> window;
  ConvGeometry geometry;
  if constexpr (requires { op.getGeometry(); }) {
    window = op.getMixedWindow();
    geometry = op.getGeometry();
  }
  auto reduce = ReduceOp::create(rewriter, op.getLoc(), op.getResultTypes(),
                                 letters, op.getInputs(), window, geometry);
  reduce.createBody(rewriter,
                    [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                      return Body(b, op, letters, elements).build(op);
                    });
  rewriter.replaceOp(op, reduce);
  return success();
}

template <typename... OpTys>
static void addPatterns(RewritePatternSet &patterns) {
  (patterns.add(expandReduction<OpTys>), ...);
}

void ck::populateExpandReductionPatterns(RewritePatternSet &patterns) {
  addPatterns<AggregateOp, SoftmaxOp, NormOp, RmsNormOp, QuantizeOp,
              NormBwdDataOp, NormBwdWeightOp, PoolOp, PoolBwdOp, Im2ColOp,
              Col2ImOp>(patterns);
}
