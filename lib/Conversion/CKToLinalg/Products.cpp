//===- Products.cpp - GEMMs and convolutions as linalg --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Nest.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::lowering;

namespace {
class Product {
public:
  Product(Nest &nest, ProductOpInterface op)
      : nest(nest), b(nest.b), op(op), notation(op.getNotation()),
        factors(getOperands(notation.operands, op->getOperands())) {}

  Value lower();

private:
  void subtractZeroPoint(unsigned number);
  Value multiply(Value lhs, Value rhs);
  Operand sumGemm(GemmOp gemm);
  Operand sumConvolution(ConvOpInterface conv);

  Nest &nest;
  ImplicitLocOpBuilder &b;
  ProductOpInterface op;
  Notation notation;
  SmallVector<Operand> factors;
};
} // namespace

/// Padding is then a zero like any other.
void Product::subtractZeroPoint(unsigned number) {
  Operand &factor = factors[number];
  Value point = op.getZeroPoints()[number];
  std::string channels =
      getShapeOf(point).empty() ? "" : op.getChannelLetters();
  bool isFlat = getShapeOf(point).size() < channels.size();
  Type type = getElementTypeOrSelf(factor.value);
  factor =
      nest.map(factor, factor.term, b.getI32Type(), [&](ValueRange elements) {
        Int flat = 0;
        for (char letter : channels)
          flat = flat * nest.getExtent(letter) + nest.getIndex(letter);
        Value zero =
            nest.read({point, isFlat ? "*" : channels}, [&](char letter) {
              return isFlat ? flat : nest.getIndex(letter);
            });
        return arith::SubIOp::create(
            b, convertElement(b, elements[0], type, b.getI32Type()), zero);
      });
}

Value Product::multiply(Value lhs, Value rhs) {
  Type sumType = op.getSumType();
  std::array values = {lhs, rhs};
  for (auto [number, value] : llvm::enumerate(values)) {
    if (!op.getZeroPoints().empty())
      continue;
    Type type = op.getComputeType(number);
    value = convertElement(b, value,
                           getElementTypeOrSelf(factors[number].value), type);
    value = convertElement(b, value, type.isTF32() ? b.getF32Type() : type,
                           sumType);
  }
  return nest.combine(FoldKind::Product, values[0], values[1]);
}

Operand Product::sumGemm(GemmOp gemm) {
  SmallVector<Operand> inputs = factors;
  StringRef named = gemm.getGroupLetters().value_or("");
  Operand sizes = {gemm.getGroupSizes(), "g*"};
  auto getSize = [&](Int group, size_t column) {
    Value size = nest.read(
        sizes, [&](char letter) { return letter == 'g' ? group : column; });
    return max(Int(b, size).castTo(b.getIndexType()), 0);
  };
  bool isStacked = !named.empty() && !llvm::is_contained(notation.result, 'g');
  if (sizes.value)
    sizes.term.resize(getShapeOf(sizes.value).size());
  if (isStacked) {
    nest.extents['#'] = nest.extents.lookup('g');
    auto getEarlier = [&](ValueRange) {
      Int other = nest.getIndex('#');
      return nest.keepIf(isLess(other, nest.getIndex('g')),
                         getSize(other, 0).get(b, b.getI64Type()));
    };
    inputs.push_back(
        nest.fold(FoldKind::Sum, {}, "g", b.getI64Type(), getEarlier, "#"));
  }
  return nest.fold(
      FoldKind::Sum, inputs, notation.result, op.getSumType(),
      [&](ValueRange elements) {
        Int isInGroup = 1,
            first =
                isStacked ? Int(b, elements[2]).castTo(b.getIndexType()) : 0;
        for (auto [column, letter] : llvm::enumerate(named))
          isInGroup = isInGroup && isBelow(nest.getIndex(letter) - first,
                                           getSize(nest.getIndex('g'), column));
        return nest.keepIf(isInGroup, multiply(elements[0], elements[1]));
      });
}

Operand Product::sumConvolution(ConvOpInterface conv) {
  ConvGeometry geometry = conv.getGeometry();
  StringRef outputs = conv.getImageLetters(), taps = conv.getFilterLetters();
  std::string pixels = outputs.upper();
  unsigned position = conv.getPosition(ConvRole::Input);
  auto isLiteral = llvm::IsaPred<Attribute>;
  if (position < 2 &&
      !llvm::is_contained(getShapeOf(factors[position].value), 0) &&
      llvm::all_of(geometry.strides, isLiteral) &&
      llvm::all_of(geometry.dilations, isLiteral)) {
    auto &[image, term] = factors[position];
    SmallVector<OpFoldResult> low(term.size(), b.getIndexAttr(0)), high = low;
    for (auto [axis, pixel] : llvm::enumerate(pixels)) {
      low[term.find(pixel)] = geometry.padBegin[axis];
      high[term.find(pixel)] = geometry.padEnd[axis];
      nest.windows[pixel] = {
          {{outputs[axis], *getConstantIntValue(geometry.strides[axis])},
           {taps[axis], *getConstantIntValue(geometry.dilations[axis])}}};
    }
    Type type = getElementTypeOrSelf(image);
    if (!areAllConstantIntValue(low, 0) || !areAllConstantIntValue(high, 0)) {
      Value zero =
          arith::ConstantOp::create(b, b.getZeroAttr(getSignlessType(type)));
      if (type != zero.getType())
        zero = UnrealizedConversionCastOp::create(b, type, zero).getResult(0);
      image = tensor::PadOp::create(b, Type(), image, low, high, zero);
    }
    Operand sums = nest.fold(FoldKind::Sum, factors, notation.result,
                             op.getSumType(), [&](ValueRange elements) {
                               return multiply(elements[0], elements[1]);
                             });
    nest.windows.clear();
    return sums;
  }

  // The gradient for the input reads the outputs that a pixel is a tap of.
  unsigned windowed = position < 2 ? position : 0;
  auto getTerm = [&](ValueRange elements) {
    Int isValid = 1;
    auto locate = [&](char letter) {
      size_t axis = outputs.find(llvm::toLower(letter));
      if (axis == StringRef::npos)
        return nest.getIndex(letter);
      Int stride = Int::of(b, geometry.strides[axis]),
          shift =
              nest.getIndex(taps[axis]) * Int::of(b, geometry.dilations[axis]) -
              Int::of(b, geometry.padBegin[axis]);
      if (position < 2)
        return nest.getIndex(outputs[axis]) * stride + shift;
      Int distance = nest.getIndex(pixels[axis]) - shift;
      isValid = isValid && isBelow(distance, nest.getExtent(letter) * stride) &&
                isEqual(distance % stride, 0);
      return distance / stride;
    };
    Value element = nest.read(factors[windowed], locate);
    return nest.keepIf(isValid, windowed == 0 ? multiply(element, elements[0])
                                              : multiply(elements[0], element));
  };
  return nest.fold(FoldKind::Sum, factors[1 - windowed], notation.result,
                   op.getSumType(), getTerm);
}

Value Product::lower() {
  // The image's axes get capitals, since their extents are not the output's.
  if (auto conv = dyn_cast<ConvOpInterface>(*op)) {
    unsigned position = conv.getPosition(ConvRole::Input);
    StringRef outputs = conv.getImageLetters();
    std::string &term = position < 2 ? factors[position].term : notation.result;
    term = renameLetters(term, "ngc" + outputs.str(), "ngc" + outputs.upper());
  }
  for (const Operand &factor : factors)
    nest.bind(factor);
  nest.bindResults(notation.result);
  for (unsigned number : llvm::seq(op.getZeroPoints().size()))
    subtractZeroPoint(number);
  auto gemm = dyn_cast<GemmOp>(*op);
  SmallVector<Operand> inputs = {
      gemm ? sumGemm(gemm) : sumConvolution(cast<ConvOpInterface>(*op))};

  Type sumType = op.getSumType(),
       type = op.getResult().getType().getElementType();
  Region &epilogue = op.getEpilogue();
  if (epilogue.empty() && type == sumType)
    return inputs[0].value;
  if (!epilogue.empty()) {
    Notation own = *Notation::parse(*op.getEpilogueLayout());
    for (auto [input, term] : llvm::zip_equal(op.getEpilogueInputs(),
                                              llvm::drop_begin(own.operands)))
      inputs.push_back(
          {input, renameLetters(term, own.result, notation.result)});
  }
  auto finish = [&](ValueRange given) {
    Values elements(given);
    elements[0] = convertElement(
        b, given[0], sumType,
        epilogue.empty() ? type : epilogue.getArgument(0).getType());
    IRMapping mapping;
    return epilogue.empty()
               ? elements[0]
               : nest.inlineCode(epilogue.front(), elements, mapping)[0];
  };
  return nest.map(inputs, notation.result, type, finish).value;
}

Values lowering::lower(Nest &nest, ProductOpInterface op) {
  return {Product(nest, op).lower()};
}
