//===- LinalgExt.cpp - IREE's attention and quantization ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Quantization.h"
#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Programs.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::ck;

/// What a later release adds to an op may change its meaning.
static LogicalResult checkAttributes(Operation *op, ArrayRef<StringRef> known) {
  if (auto properties =
          dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute()))
    for (NamedAttribute attr : properties)
      if (attr.getName() != "indexing_maps" &&
          !llvm::is_contained(known, attr.getName().getValue()))
        return op->emitOpError("has the attribute ")
               << attr.getName() << ", which is not imported";
  return success();
}

static FailureOr<SmallVector<AffineMap>> getMaps(Operation *op) {
  auto maps = dyn_cast_if_present<ArrayAttr>(getAttribute(op, "indexing_maps"));
  if (!maps || maps.size() != op->getNumOperands() ||
      op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResult(0).getType()) ||
      !llvm::all_of(llvm::zip_equal(maps, op->getOperands()), [](auto entry) {
        auto map = dyn_cast<AffineMapAttr>(std::get<0>(entry));
        return map && map.getValue().getNumDims() <= kMaxRank &&
               map.getValue().getNumResults() ==
                   getShapeOf(std::get<1>(entry)).size();
      }))
    return op->emitOpError(
        "needs one result, and an indexing map for each operand");
  return llvm::to_vector(maps.getAsValueRange<AffineMapAttr>());
}

static FailureOr<Value> importQuantization(Operation *op,
                                           ArrayRef<AffineMap> maps) {
  if (failed(checkAttributes(op, {"quant_min", "quant_max", "input_unsigned",
                                  "storage_unsigned", "zp_unsigned"})))
    return failure();
  bool quantizes = op->getName().stripDialect() == "quantize_affine";
  auto least = dyn_cast_if_present<IntegerAttr>(getAttribute(op, "quant_min")),
       greatest =
           dyn_cast_if_present<IntegerAttr>(getAttribute(op, "quant_max"));
  if (!llvm::is_contained({3U, 4U}, maps.size()) ||
      !maps.front().isPermutation() || !maps.back().isPermutation() ||
      !getElementTypeOrSelf(op->getOperand(1)).isFloat() ||
      (quantizes && (!least || !greatest)))
    return op->emitOpError("needs a tensor, a scale and a range");
  Quantization form = {op->getOperands().drop_front().drop_back(),
                       SmallVector<AffineMap>(maps),
                       getAttribute(op, "input_unsigned") ||
                           getAttribute(op, "storage_unsigned"),
                       bool(getAttribute(op, "zp_unsigned")),
                       quantizes ? least.getInt() : 0,
                       quantizes ? greatest.getInt() : 0};
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = getElementTypeOrSelf(op->getResult(0));
  return quantizes ? form.quantize(b, op->getOperand(0), type)
                   : form.dequantize(b, op->getOperand(0), type);
}

/// Its operands are the query, the key, the value, the scale, perhaps a mask,
/// and the output. Its region changes each score.
static FailureOr<Value> importAttention(Operation *op,
                                        ArrayRef<AffineMap> maps) {
  enum : uint8_t { Scale = 3, Mask };
  if (failed(checkAttributes(op, {"decomposition_config"})))
    return failure();
  if (!llvm::is_contained({5U, 6U}, maps.size()) ||
      !op->getOperand(Scale).getType().isFloat() || op->getNumRegions() != 1 ||
      !op->getRegion(0).hasOneBlock() ||
      op->getRegion(0).getNumArguments() != 1 ||
      op->getRegion(0).front().back().getNumOperands() != 1 ||
      !llvm::all_of(maps,
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return op->emitOpError(
        "needs maps that only choose loops, and a region of one score");
  auto terms = llvm::map_to_vector(maps, [](AffineMap map) {
    std::string term;
    for (unsigned axis : llvm::seq(map.getNumResults()))
      term += char('a' + map.getDimPosition(axis));
    return term;
  });
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type f32 = b.getF32Type();
  auto convert = [&](Value value, Type type) {
    return convertScalarToDtype(b, b.getLoc(), value, type,
                                /*isUnsignedCast=*/true);
  };
  Block &code = op->getRegion(0).front();
  Value mask = maps.size() == 6 ? op->getOperand(Mask) : nullptr,
        scale = convert(op->getOperand(Scale), f32);
  bool changesScores = code.back().getOperand(0) != code.getArgument(0),
       isBoolean = mask && getElementTypeOrSelf(mask).isInteger();

  AttentionOp::Properties properties;
  properties.layout = b.getStringAttr(
      Notation{{terms[0], terms[1], terms[2]}, terms.back()}.str());
  properties.operandSegmentSizes = {1, 1, 1};
  if (changesScores || isBoolean)
    properties.code_layouts =
        b.getStrArrayAttr({"", isBoolean ? terms[Mask] : "", ""});
  auto attention = AttentionOp::create(
      b, op->getResultTypes(), op->getOperands().take_front(3), properties,
      /*discardableAttributes=*/{}, properties.code_layouts ? 3 : 0);
  attention.getScaleMutable().assign(scale);
  if (changesScores) {
    Block *body = b.createBlock(&attention.getCode()[0], {}, f32, b.getLoc());
    IRMapping mapping;
    mapping.map(code.getArgument(0),
                convert(body->getArgument(0), code.getArgument(0).getType()));
    for (Operation &scalar : code.without_terminator())
      b.clone(scalar, mapping);
    YieldOp::create(
        b, convert(mapping.lookupOrDefault(code.back().getOperand(0)), f32));
  }
  if (isBoolean) {
    attention.getCodeInputsMutable().append(mask);
    Block *body = b.createBlock(&attention.getCode()[1], {},
                                getElementTypeOrSelf(mask), b.getLoc());
    YieldOp::create(b, convert(body->getArgument(0), b.getI1Type()));
  } else if (mask) {
    attention.getBiasMutable().assign(mask);
    attention.setBiasLayout(terms[Mask]);
  }
  if (failed(verify(attention)))
    return failure();
  return attention.getResult();
}

bool ck::isImportedLinalgExt(Operation *op) {
  return llvm::is_contained({"iree_linalg_ext.attention",
                             "iree_linalg_ext.dequantize_affine",
                             "iree_linalg_ext.quantize_affine"},
                            op->getName().getStringRef());
}

LogicalResult ck::importLinalgExt(Operation *root) {
  bool isImported = true;
  root->walk([&](Operation *op) {
    if (!isImportedLinalgExt(op))
      return;
    FailureOr<SmallVector<AffineMap>> maps = getMaps(op);
    FailureOr<Value> value = failed(maps)   ? FailureOr<Value>()
                             : isAnchor(op) ? importAttention(op, *maps)
                                            : importQuantization(op, *maps);
    isImported &= succeeded(value);
    if (failed(value))
      return;
    op->getResult(0).replaceAllUsesWith(
        OpBuilder(op).createOrFold<tensor::CastOp>(
            op->getLoc(), op->getResult(0).getType(), *value));
    op->erase();
  });
  return success(isImported);
}
