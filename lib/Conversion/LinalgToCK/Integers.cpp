//===- Integers.cpp - Products of dequantized operands --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A quantized graph dequantizes both operands of a product. Where the scales do
// not change within a sum, the integers are multiplied and the sum is scaled.
// docs/numerics.md has the bound.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

using Bounds = std::pair<int64_t, int64_t>;

namespace {
/// A scalar, or a tensor along some of an operand's axes.
struct Parameter {
  Value value;
  std::string term;
};

/// `(integers - zeroPoint) * scale`, with the letters of the alphabet for axes.
struct Dequantized {
  Value integers;
  Parameter scale = {}, zeroPoint = {};
  /// The greatest magnitude of the difference.
  int64_t magnitude = 0;
};

/// A scalar in or around the body of `map`, whose result has the letters
/// `term`.
struct Element {
  /// Looks into the maps that make operands, as far back as the bytes.
  Element trace() const;
  Operation *getOp() const { return scalar.getDefiningOp(); }
  Element operator[](unsigned operand) const {
    return Element{getOp()->getOperand(operand), map, term}.trace();
  }
  /// Skips the casts that keep any number of 16 bits or less. Says how the last
  /// of them reads its operand.
  Element skipCasts(bool &isUnsigned) const;
  /// Computes it alone, along the letters that it depends on.
  Parameter extract(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                    Type type) const;

  Value scalar;
  MapOp map;
  std::string term;
};
} // namespace

Element Element::trace() const {
  auto argument = dyn_cast<BlockArgument>(scalar);
  MapOp own = map;
  if (!argument || argument.getOwner() != own.getBody())
    return *this;
  Value input = own.getInputs()[argument.getArgNumber()];
  if (!isa<TensorType>(input.getType()))
    return {input, map, term};
  auto source = input.getDefiningOp<MapOp>();
  if (!source || scalar.getType().isInteger(8))
    return *this;
  Notation notation = own.getNotation();
  return Element{source.getBody()->back().getOperand(0), source,
                 renameLetters(notation.operands[argument.getArgNumber()],
                               notation.result, term)}
      .trace();
}

Element Element::skipCasts(bool &isUnsigned) const {
  Operation *op = getOp();
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
                       arith::UIToFPOp, arith::TruncIOp, arith::ExtFOp,
                       arith::TruncFOp>(op) ||
      scalar.getType().getIntOrFloatBitWidth() < 16)
    return *this;
  Element source = (*this)[0];
  isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(op);
  // A wider number would lose its sign.
  if (isUnsigned && !source.scalar.getType().isInteger(8))
    return *this;
  return source.scalar.getType().isInteger(8) ? source
                                              : source.skipCasts(isUnsigned);
}

Parameter Element::extract(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                           Type type) const {
  MapOp source = map;
  Slice slice(*source.getBody(), scalar);
  Notation from = source.getNotation(), notation = {{""}, ""};
  SmallVector<Value> inputs = {createInteger(b, b.getI32Type(), 0)};
  if (!slice.arguments.empty()) {
    inputs.clear();
    notation.operands.clear();
  }
  for (BlockArgument argument : slice.arguments) {
    inputs.push_back(source.getInputs()[argument.getArgNumber()]);
    notation.operands.push_back(renameLetters(
        from.operands[argument.getArgNumber()], from.result, term));
  }
  auto compute = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    IRMapping mapping;
    mapping.map(slice.arguments, elements);
    for (Operation *op : slice.ops)
      b.clone(*op, mapping);
    Value value = mapping.lookupOrDefault(scalar);
    return value.getType().isFloat() && type.isInteger()
               ? b.createOrFold<arith::FPToSIOp>(type, value)
               : convertElement(b, value, value.getType(),
                                getSignlessType(type));
  };
  if (llvm::none_of(ValueRange(inputs).getTypes(), llvm::IsaPred<TensorType>))
    return {compute(b, inputs), ""};
  notation.result = getCommonLetters(Notation::getAlphabet(shape.size()),
                                     llvm::join(notation.operands, ""));
  auto extents = llvm::map_to_vector(
      notation.result, [&](char letter) { return shape[letter - 'a']; });
  return {MapOp::create(b, RankedTensorType::get(extents, type), notation,
                        inputs, compute),
          notation.result};
}

static Bounds getBounds(bool isUnsigned) {
  return isUnsigned ? Bounds(0, 255) : Bounds(-128, 127);
}

/// What a zero point may be, if that is within 8 bits.
static std::optional<Bounds> getBounds(const Element &zeroPoint) {
  bool isUnsigned = false;
  Element source = zeroPoint.skipCasts(isUnsigned);
  bool isByte = source.scalar.getType().isInteger(8);
  auto argument = dyn_cast<BlockArgument>(source.scalar);
  Attribute constant;
  if (!matchPattern(argument && argument.getOwner() == source.map.getBody()
                        ? source.map.getInputs()[argument.getArgNumber()]
                        : source.scalar,
                    m_Constant(&constant)) ||
      (isByte && (isUnsigned || isa<ElementsAttr>(constant))))
    return isByte ? std::optional(getBounds(isUnsigned)) : std::nullopt;
  SmallVector<Attribute> values = {constant};
  if (auto dense = dyn_cast<DenseElementsAttr>(constant))
    values = llvm::to_vector(dense.getValues<Attribute>());
  Bounds range = {255, -128};
  for (Attribute value : values) {
    auto real = dyn_cast<FloatAttr>(value);
    auto integer = dyn_cast<IntegerAttr>(value);
    double number = real      ? real.getValueAsDouble()
                    : integer ? integer.getValue().signedRoundToDouble()
                              : NAN;
    if (number != std::clamp(std::trunc(number), -128.0, 255.0))
      return std::nullopt;
    range = {std::min<int64_t>(range.first, number),
             std::max<int64_t>(range.second, number)};
  }
  return range;
}

static FailureOr<Dequantized> readFactors(ImplicitLocOpBuilder &b,
                                          ArrayRef<int64_t> shape,
                                          Element number,
                                          const Element *scale) {
  bool isUnsigned = false;
  number = number.skipCasts(isUnsigned);
  std::optional<Element> zeroPoint;
  std::optional<Bounds> points = Bounds(0, 0);
  if (isa_and_present<arith::SubIOp, arith::SubFOp>(number.getOp()) &&
      number.scalar.getType().getIntOrFloatBitWidth() >= 16) {
    points = getBounds(zeroPoint.emplace(number[1]));
    number = number[0].skipCasts(isUnsigned);
  }
  if (!points || !number.scalar.getType().isInteger(8))
    return failure();
  auto [low, high] = getBounds(isUnsigned);
  Parameter integers = number.extract(b, shape, b.getI8Type());
  if (integers.term.size() != shape.size() || shape.empty())
    return failure();
  Dequantized found = {
      isUnsigned ? castSignedness(b, integers.value,
                                  b.getIntegerType(8, /*isSigned=*/false))
                 : integers.value,
      scale ? scale->extract(b, shape, b.getF32Type()) : Parameter()};
  found.zeroPoint = zeroPoint && points != Bounds(0, 0)
                        ? zeroPoint->extract(b, shape, b.getI32Type())
                        : Parameter{createInteger(b, b.getI32Type(), 0), ""};
  found.magnitude = std::max(high - points->first, points->second - low);
  return found;
}

/// Gives `parameter` an axis for each of the letters `term` of `shape`.
static void reshape(ImplicitLocOpBuilder &b, Parameter &parameter,
                    std::string term, ArrayRef<int64_t> shape) {
  auto type = RankedTensorType::get(
      llvm::map_to_vector(term,
                          [&](char letter) { return shape[letter - 'a']; }),
      getElementTypeOrSelf(parameter.value));
  if (type != parameter.value.getType())
    parameter.value = tensor::ReshapeOp::create(
        b, type, parameter.value,
        arith::ConstantOp::create(b, b.getI64TensorAttr(type.getShape())));
  parameter.term = std::move(term);
}

/// Follows a reshape from `from` to `to`, unless that merges the parameter's
/// one axis with another.
static LogicalResult followReshape(ImplicitLocOpBuilder &b,
                                   Parameter &parameter, ArrayRef<int64_t> from,
                                   ArrayRef<int64_t> to) {
  if (parameter.term.empty())
    return success();
  if (ShapedType::isDynamicShape(from) || ShapedType::isDynamicShape(to) ||
      parameter.term.size() > 1)
    return failure();
  size_t own = parameter.term[0] - 'a';
  int64_t first = llvm::product_of(from.take_front(own)),
          end = first * from[own], position = 1;
  std::string term;
  int64_t count = 1;
  for (auto [extent, letter] :
       llvm::zip_equal(to, Notation::getAlphabet(to.size()))) {
    if (extent != 1 && position >= first && position * extent <= end) {
      term += letter;
      count *= extent;
    }
    position *= extent;
  }
  if (count != from[own])
    return failure();
  reshape(b, parameter, term, to);
  return success();
}

static FailureOr<Dequantized> read(ImplicitLocOpBuilder &b, Value tensor) {
  ArrayRef<int64_t> shape = getShapeOf(tensor);
  if (Operation *op = tensor.getDefiningOp(); isReshape(op)) {
    Value source = op->getOperand(0);
    FailureOr<Dequantized> found = read(b, source);
    if (failed(found) ||
        failed(followReshape(b, found->scale, getShapeOf(source), shape)) ||
        failed(followReshape(b, found->zeroPoint, getShapeOf(source), shape)))
      return failure();
    Operation *copy = b.clone(*op);
    copy->setOperand(0, found->integers);
    copy->getResult(0).setType(
        cast<ShapedType>(tensor.getType())
            .clone(getElementTypeOrSelf(found->integers)));
    found->integers = copy->getResult(0);
    return found;
  }
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map)
    return failure();
  Element product = Element{map.getBody()->back().getOperand(0), map,
                            Notation::getAlphabet(shape.size())}
                        .trace();
  if (product.scalar.getType().isInteger(32))
    return readFactors(b, shape, product, /*scale=*/nullptr);
  if (isa_and_present<arith::TruncFOp>(product.getOp()) &&
      !product.scalar.getType().isFloat(8))
    product = product[0];
  if (!isa_and_present<arith::MulFOp>(product.getOp()) ||
      product.scalar.getType().isF64())
    return failure();
  Element left = product[0], right = product[1];
  FailureOr<Dequantized> found = readFactors(b, shape, left, &right);
  return succeeded(found) ? found : readFactors(b, shape, right, &left);
}

void ck::multiplyIntegers(ProductOpInterface op) {
  // A sum of integers wraps in the same way whatever its operands' type.
  bool isScaled = op.getSumType().isFloat();
  if (op.getSumType().isF64() || op.getComputeAttr() ||
      isa<ConvBwdWeightOp>(*op))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Notation notation = op.getNotation();
  std::string kept = isa<GemmOp>(*op)
                         ? notation.result
                         : getCommonLetters(notation.result, "ngck");
  SmallVector<Dequantized, 2> operands;
  double greatest = 1;
  for (auto [operand, term] : llvm::zip(op->getOperands(), notation.operands)) {
    FailureOr<Dequantized> found = read(b, operand);
    if (failed(found) || bool(found->scale.value) != isScaled)
      return;
    for (Parameter *parameter : {&found->scale, &found->zeroPoint})
      parameter->term = renameLetters(parameter->term,
                                      Notation::getAlphabet(term.size()), term);
    if (!getOtherLetters(found->scale.term, kept).empty())
      return;
    greatest *= found->magnitude;
    operands.push_back(*found);
  }
  for (auto [letter, extent] :
       llvm::zip_equal(notation.operands[1], getShapeOf(op.getRhs())))
    if (!StringRef(kept).contains(letter))
      greatest *= ShapedType::isStatic(extent) ? extent : INFINITY;
  StringRef channels = operands[1].zeroPoint.term;
  if ((isScaled && !(greatest <= INT32_MAX)) ||
      !operands[0].zeroPoint.term.empty() ||
      (!channels.empty() && channels != op.getChannelLetters()))
    return;

  Operation *product = b.clone(*op);
  RankedTensorType type = op.getResult().getType();
  product->getResult(0).setType(type.clone(b.getI32Type()));
  for (auto [number, operand] : llvm::enumerate(operands))
    product->setOperand(number, operand.integers);
  SmallVector<Value> points = {operands[0].zeroPoint.value,
                               operands[1].zeroPoint.value};
  if (!llvm::all_of(points, [](Value point) { return isZeroInteger(point); }))
    TypeSwitch<Operation *>(product).Case<GemmOp, ForwardConvOp, ConvBwdDataOp>(
        [&](auto own) { own.getZeroPointsMutable().assign(points); });
  if (!isScaled)
    return op.getResult().replaceAllUsesWith(product->getResult(0));
  op.getResult().replaceAllUsesWith(MapOp::create(
      b, type,
      Notation{
          {notation.result, operands[0].scale.term, operands[1].scale.term},
          notation.result},
      ValueRange{product->getResult(0), operands[0].scale.value,
                 operands[1].scale.value},
      [](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
        Value sum = arith::SIToFPOp::create(b, b.getF32Type(), elements[0]);
        return arith::MulFOp::create(
            b, arith::MulFOp::create(b, sum, elements[1]), elements[2]);
      }));
}
