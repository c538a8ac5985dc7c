//===- Elementwise.cpp - Elementwise linalg ops as ck.map -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Slices.h"
#include "Importer.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;

LogicalResult Importer::checkTypes(bool takesF64) {
  if (!op.hasPureTensorSemantics())
    return refuse("it works on buffers, not on tensors");
  if (op->getNumResults() == 0)
    return refuse("it has no result");
  // A transpose is the only op whose result may be one that no kernel writes.
  for (Type type : op->getResultTypes())
    if (isStorageOnly(getElementTypeOrSelf(type)) &&
        !(op.isSingleInputOutput() && op.getNumReductionLoops() == 0 &&
          op.getBlock()->front().getOperands() ==
              ValueRange(op.getBlock()->getArgument(0)) &&
          op.getBlock()->without_terminator().empty()))
      return refuse("kernels do not write " + llvm::to_string(type));
  if (op.getNumLoops() > kMaxRank)
    return refuse("it has more than " + Twine(kMaxRank) + " loops");
  for (Type type : op->getOperandTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!isSupportedElementType(tensor ? tensor.getElementType() : type) ||
        (tensor && (tensor.getEncoding() || tensor.getRank() > kMaxRank)))
      return refuse("kernels do not take " + llvm::to_string(type));
    if (tensor && tensor.getElementType().isF64() && !takesF64)
      return refuse("tensors of f64 are excluded");
  }
  return success();
}

/// Whether `op` only says that an i8 is a ui8, or the reverse.
static bool isSignCast(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) && op->getNumOperands() == 1 &&
         op->getNumResults() == 1 && op->getOperand(0).getType().isInteger(8) &&
         op->getResult(0).getType().isInteger(8);
}

bool ck::isScalarCode(Operation *op) {
  auto isScalar = [](Type type) {
    return type.isIndex() || isSupportedElementType(type) ||
           (type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64);
  };
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  if (narrowing && narrowing.getRoundingmode().value_or(
                       arith::RoundingMode::to_nearest_even) !=
                       arith::RoundingMode::to_nearest_even)
    return false;
  return (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          isa<tosa::ApplyScaleOp>(op) || isSignCast(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

/// The operands whose elements the body reads.
static SmallVector<OpOperand *> getReadOperands(linalg::LinalgOp op) {
  return llvm::filter_to_vector(
      op.getOpOperandsMatchingBBargs(), [&](OpOperand *operand) {
        return !op.getMatchingBlockArgument(operand).use_empty();
      });
}

LogicalResult Importer::checkElementwise() {
  if (op->getNumResults() != 1)
    return refuse("it has several results");
  if (op.getNumReductionLoops() != 0 || !getResultMap().isPermutation())
    return refuse("it does not write each element once");
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!isScalarCode(&inner))
      return refuse("an epilogue cannot hold this '" +
                    inner.getName().getStringRef() + "'");

  for (OpOperand *operand : getReadOperands(op))
    if (failed(
            View(operand->get()).index(b, op.getMatchingIndexingMap(operand))))
      return refuse("operand " + Twine(operand->getOperandNumber()) +
                    " is neither permuted nor broadcast");
  return success();
}

void ck::copyScalarOp(ImplicitLocOpBuilder &b, Operation &op,
                      IRMapping &mapping) {
  if (isSignCast(&op))
    mapping.map(op.getResult(0), mapping.lookupOrDefault(op.getOperand(0)));
  else
    b.clone(op, mapping);
}

static Value copyBody(ImplicitLocOpBuilder &b, Block &body,
                      IRMapping &mapping) {
  for (Operation &inner : body.without_terminator())
    copyScalarOp(b, inner, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

void ck::expandRescales(Operation *op) {
  if (op->getRegion(0).getOps<tosa::ApplyScaleOp>().empty())
    return;
  RewritePatternSet patterns(op->getContext());
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  walkAndApplyPatterns(op, std::move(patterns));
}

/// Whether `views` give each dynamic extent of `type`, and agree with the rest.
static bool determineShape(ArrayRef<View> views, RankedTensorType type) {
  SmallVector<int64_t> shape(type.getShape());
  llvm::SmallBitVector isRead(shape.size());
  for (const View &view : views) {
    for (auto [axis, extent] :
         llvm::zip_equal(view.axes, view.getSourceShape())) {
      if (failed(verifyCompatibleDims({shape[axis], extent})))
        return false;
      shape[axis] = ShapedType::isStatic(extent) ? extent : shape[axis];
      isRead.set(axis);
    }
  }
  return llvm::all_of(llvm::seq(shape.size()), [&](size_t axis) {
    return isRead[axis] || !type.isDynamicDim(axis);
  });
}

FailureOr<Value> Importer::importElementwise() {
  if (failed(checkElementwise()))
    return failure();
  SmallVector<OpOperand *> operands = getReadOperands(op);
  AffineMap toLoops = inversePermutation(getResultMap());
  SmallVector<View, 4> views, plainViews;
  for (OpOperand *operand : operands) {
    AffineMap map = op.getMatchingIndexingMap(operand).compose(toLoops);
    plainViews.push_back(*View(operand->get()).index(b, map));
    FailureOr<View> view =
        lookThrough(b, operand->get(), {.broadcast = true}).index(b, map);
    views.push_back(succeeded(view) ? *view : plainViews.back());
  }
  if (!determineShape(views, getResultType()))
    views = plainViews;
  for (unsigned axis : llvm::seq(op.getNumLoops()))
    if (getResultType().isDynamicDim(axis) &&
        llvm::none_of(views, [&](const View &view) {
          return llvm::is_contained(view.axes, axis);
        }))
      views
          .emplace_back(createShapeCarrier(
              b, {getExtent(b, op->getResult(0), axis).getIndex(b)}))
          .axes = {axis};
  // A map has at least one operand.
  if (views.empty())
    views.emplace_back(createInteger(b, b.getI32Type(), 0));

  Notation notation = {{}, Notation::getAlphabet(op.getNumLoops())};
  SmallVector<Value> inputs;
  for (const View &view : views) {
    inputs.push_back(view.source);
    std::string &term = notation.operands.emplace_back();
    for (unsigned axis : view.axes)
      term += notation.result[axis];
  }
  auto map = MapOp::create(
      b, getResultType(), notation, inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        IRMapping mapping;
        for (auto [operand, view, element] :
             llvm::zip(operands, views, elements)) {
          BlockArgument argument = op.getMatchingBlockArgument(operand);
          mapping.map(argument, convertElement(b, element, view.elementType,
                                               argument.getType()));
        }
        return copyBody(b, *op.getBlock(), mapping);
      });
  expandRescales(map);
  return map.getResult();
}

Value ck::castSignedness(ImplicitLocOpBuilder &b, Value tensor, Type type) {
  auto from = cast<RankedTensorType>(tensor.getType());
  if (from.getElementType() == type)
    return tensor;
  std::string term = Notation::getAlphabet(from.getRank());
  return MapOp::create(
      b, from.clone(type), Notation{{term}, term}, tensor,
      [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
}
