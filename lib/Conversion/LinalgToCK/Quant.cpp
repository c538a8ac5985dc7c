//===- Quant.cpp - quant's types and casts --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Conversion/Quantization.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::ck {
#define GEN_PASS_DEF_LOWERQUANTPASS
#include "CK/Conversion/Embedding.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

static Value createGeneric(ImplicitLocOpBuilder &b, const Quantization &form,
                           Value tensor, Type type,
                           function_ref<Value(ValueRange)> buildBody) {
  SmallVector<Value> inputs = {tensor};
  inputs.append(form.parameters);
  SmallVector<OpFoldResult> extents = applyPermutationMap<OpFoldResult>(
      form.maps.back().compose(inversePermutation(form.maps.front())),
      tensor::getMixedSizes(b, b.getLoc(), tensor));
  Value empty = tensor::EmptyOp::create(b, extents, type);
  // The callback's builder is `b` itself, moved into the body.
  return linalg::GenericOp::create(
             b, empty.getType(), inputs, empty, form.maps,
             SmallVector<utils::IteratorType>(extents.size(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &, Location, ValueRange elements) {
               linalg::YieldOp::create(b, buildBody(elements.drop_back()));
             })
      .getResult(0);
}

static Value convert(ImplicitLocOpBuilder &b, Value value, Type type,
                     bool isUnsigned = false) {
  return convertScalarToDtype(b, b.getLoc(), value, type, isUnsigned);
}

Value Quantization::quantize(ImplicitLocOpBuilder &b, Value tensor,
                             Type type) const {
  return createGeneric(b, *this, tensor, type, [&](ValueRange elements) {
    Type real = elements[1].getType();
    Value x = math::RoundEvenOp::create(
        b,
        arith::DivFOp::create(b, convert(b, elements[0], real), elements[1]));
    if (elements.size() > 2)
      x = arith::AddFOp::create(
          b, x, convert(b, elements[2], real, hasUnsignedZeroPoint));
    // A bound must not round beyond itself.
    if (cast<FloatType>(real).getFPMantissaWidth() <
        type.getIntOrFloatBitWidth())
      x = convert(b, x, b.getF64Type());
    x = arith::MaxNumFOp::create(b, x, createFloat(b, x.getType(), least));
    x = arith::MinNumFOp::create(b, x, createFloat(b, x.getType(), greatest));
    return convert(b, x, type, isUnsigned);
  });
}

Value Quantization::dequantize(ImplicitLocOpBuilder &b, Value tensor,
                               Type type) const {
  return createGeneric(b, *this, tensor, type, [&](ValueRange elements) {
    Value x = elements[0];
    bool hasZeroPoint = elements.size() > 2;
    if (hasZeroPoint) {
      Type wide =
          b.getIntegerType(x.getType().getIntOrFloatBitWidth() < 32 ? 32 : 64);
      x = convert(b, x, wide, isUnsigned);
      x = arith::SubIOp::create(
          b, x, convert(b, elements[2], wide, hasUnsignedZeroPoint));
    }
    x = convert(b, x, elements[1].getType(), isUnsigned && !hasZeroPoint);
    return convert(b, arith::MulFOp::create(b, x, elements[1]), type);
  });
}

static Type getStorageType(quant::QuantizedType type) {
  // A calibrated type has none. It stays, and is refused later.
  if (!type.getStorageType())
    return type;
  return IntegerType::get(type.getContext(),
                          type.getStorageTypeIntegralWidth());
}

static FailureOr<Quantization>
describe(ImplicitLocOpBuilder &b, quant::QuantizedType type, int64_t rank) {
  SmallVector<double> scales;
  SmallVector<int64_t> points, shape;
  SmallVector<AffineExpr> indices;
  if (auto whole = dyn_cast<quant::UniformQuantizedType>(type)) {
    scales = {whole.getScale()};
    points = {whole.getZeroPoint()};
  } else if (auto axis = dyn_cast<quant::UniformQuantizedPerAxisType>(type)) {
    llvm::append_range(scales, axis.getScales());
    llvm::append_range(points, axis.getZeroPoints());
    shape = {std::ssize(scales)};
    indices = {b.getAffineDimExpr(axis.getQuantizedDimension())};
  } else if (auto blocks =
                 dyn_cast<quant::UniformQuantizedSubChannelType>(type)) {
    for (APFloat scale : blocks.getScales().getValues<APFloat>())
      scales.push_back(scale.convertToDouble());
    for (const APInt &point : blocks.getZeroPoints().getValues<APInt>())
      points.push_back(type.isSigned() ? point.getSExtValue()
                                       : point.getZExtValue());
    llvm::append_range(shape, blocks.getScales().getType().getShape());
    indices.assign(rank, b.getAffineConstantExpr(0));
    for (auto [own, size] : blocks.getBlockSizeInfo())
      indices[own] = b.getAffineDimExpr(own).floorDiv(size);
  } else {
    return emitError(b.getLoc(), "a cast needs a '!quant.uniform', but has ")
           << type;
  }

  auto createConstant = [&]<typename AttrTy>(Type element,
                                             auto numbers) -> Value {
    auto values = llvm::map_to_vector(numbers, [&](auto number) -> Attribute {
      return AttrTy::get(element, number);
    });
    return arith::ConstantOp::create(
        b, cast<TypedAttr>(
               shape.empty()
                   ? values.front()
                   : DenseElementsAttr::get(
                         RankedTensorType::get(shape, element), values)));
  };
  AffineMap identity = b.getMultiDimIdentityMap(rank),
            own = AffineMap::get(rank, 0, indices, b.getContext());
  return Quantization{
      {createConstant.operator()<FloatAttr>(type.getExpressedType(), scales),
       createConstant.operator()<IntegerAttr>(b.getI64Type(), points)},
      {identity, own, own, identity},
      !type.isSigned(),
      /*hasUnsignedZeroPoint=*/false,
      type.getStorageTypeMin(),
      type.getStorageTypeMax()};
}

/// The types around a cast are still quantized ones afterwards.
static LogicalResult lowerCast(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value input = op->getOperand(0), result = op->getResult(0);
  auto tensor = dyn_cast<RankedTensorType>(input.getType());
  if (!tensor)
    return op->emitOpError("must cast a ranked tensor");
  bool quantizes = isa<quant::QuantizeCastOp>(op);
  auto type = cast<quant::QuantizedType>(
      getElementTypeOrSelf(quantizes ? result : input));
  FailureOr<Quantization> form = describe(b, type, tensor.getRank());
  if (failed(form))
    return failure();
  Type storage = getStorageType(type);
  result.replaceAllUsesWith(
      quantizes ? quant::StorageCastOp::create(
                      b, result.getType(), form->quantize(b, input, storage))
                : form->dequantize(b,
                                   quant::StorageCastOp::create(
                                       b, tensor.clone(storage), input),
                                   type.getExpressedType()));
  op->erase();
  return success();
}

/// TOSA reads every integer as signed, unless a rescale says otherwise.
static LogicalResult checkSigns(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (!name.starts_with("tosa.") ||
      llvm::is_contained(
          {"tosa.rescale", "tosa.reshape", "tosa.transpose", "tosa.identity"},
          name))
    return success();
  for (Type operand : op->getOperandTypes())
    if (auto type =
            dyn_cast<quant::QuantizedType>(getElementTypeOrSelf(operand));
        type && !type.isSigned())
      return op->emitOpError("would read ")
             << type << " as signed; put a 'tosa.rescale' before it";
  return success();
}

namespace {
struct LowerQuant : ck::impl::LowerQuantPassBase<LowerQuant> {
  /// Only a context that has loaded `quant` pays for linalg.
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.addExtension(+[](MLIRContext *context, quant::QuantDialect *) {
      context->loadDialect<linalg::LinalgDialect>();
    });
  }

  void runOnOperation() override {
    if (!getContext().getLoadedDialect<quant::QuantDialect>())
      return markAllAnalysesPreserved();
    Operation *root = getOperation();
    if (root->walk([](Operation *op) -> WalkResult {
              return isa<quant::QuantizeCastOp, quant::DequantizeCastOp>(op)
                         ? lowerCast(op)
                         : checkSigns(op);
            })
            .wasInterrupted())
      return signalPassFailure();
    AttrTypeReplacer replacer;
    replacer.addReplacement(getStorageType);
    replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    root->walk([](quant::StorageCastOp op) {
      op.replaceAllUsesWith(op.getInput());
      op.erase();
    });
  }
};
} // namespace
