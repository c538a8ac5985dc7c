//===- Tosa.cpp - TOSA, by way of linalg ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "Schedules.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::ck {
#define GEN_PASS_DEF_LOWERTOSAPASS
#include "CK/Conversion/Embedding.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// Upstream gives its starting value for a window that holds only NaN. TOSA
/// asks for NaN there, so a second pooling finds those windows.
static void keepWindowsOfNan(tosa::MaxPool2dOp pool) {
  Value input = pool.getInput();
  if (pool.getNanMode() != tosa::NanPropagationMode::IGNORE ||
      !isa<FloatType>(getElementTypeOrSelf(input)))
    return;
  ImplicitLocOpBuilder b(pool.getLoc(), pool);
  Value isNumber =
      arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, input, input);
  Value ones = arith::UIToFPOp::create(b, input.getType(), isNumber);
  auto hasNumber = cast<tosa::MaxPool2dOp>(b.clone(*pool));
  hasNumber.getInputMutable().assign(ones);
  hasNumber.setNanMode(tosa::NanPropagationMode::PROPAGATE);
  Value oneOrNan = arith::DivFOp::create(b, hasNumber, hasNumber);
  b.setInsertionPointAfter(pool);
  auto result = arith::MulFOp::create(b, pool, oneOrNan);
  pool.getResult().replaceAllUsesExcept(result, result);
}

/// Reverses the taps of a filter, as other front ends spell it.
static Value reverseTaps(ImplicitLocOpBuilder &b, Value filter) {
  auto type = cast<RankedTensorType>(filter.getType());
  auto buildBody = [&](OpBuilder &b, Location loc, ValueRange position) {
    SmallVector<Value> indices(position);
    for (int axis : {1, 2})
      indices[axis] = arith::SubIOp::create(
          b, loc,
          arith::ConstantIndexOp::create(b, loc, type.getDimSize(axis) - 1),
          indices[axis]);
    tensor::YieldOp::create(b, loc,
                            tensor::ExtractOp::create(b, loc, filter, indices));
  };
  return tensor::GenerateOp::create(b, type, ValueRange(), buildBody);
}

/// Upstream makes a transposed convolution a wider one, and a shuffle. As one
/// over an image with gaps, it can be recognized.
static void spreadImage(tosa::TransposeConv2DOp op) {
  auto image = dyn_cast<RankedTensorType>(op.getInput().getType());
  auto filter = dyn_cast<RankedTensorType>(op.getWeight().getType());
  SplatElementsAttr zeroPoint;
  if (!image || !filter || !filter.hasStaticShape() ||
      ShapedType::isDynamicShape(image.getShape().drop_front()) ||
      !matchPattern(op.getInputZp(), m_Constant(&zeroPoint)) ||
      zeroPoint.getElementType() != image.getElementType())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(),
                                                          op.getInput()),
                            extents = sizes, offsets(4, b.getIndexAttr(0)),
                            steps(4, b.getIndexAttr(1));
  for (int axis : {1, 2}) {
    int64_t step = op.getStride()[axis - 1],
            reach = filter.getDimSize(axis) - 1,
            low = reach + op.getOutPad()[2 * axis - 2],
            high = reach + op.getOutPad()[2 * axis - 1];
    offsets[axis] = b.getIndexAttr(low);
    steps[axis] = b.getIndexAttr(step);
    extents[axis] =
        b.getIndexAttr(low + (image.getDimSize(axis) - 1) * step + 1 + high);
  }
  Value fill =
      arith::ConstantOp::create(b, zeroPoint.getSplatValue<TypedAttr>());
  Value empty = tensor::EmptyOp::create(b, extents, image.getElementType());
  Value spread = tensor::InsertSliceOp::create(
      b, op.getInput(), linalg::FillOp::create(b, fill, empty).getResult(0),
      offsets, sizes, steps);
  DenseI64ArrayAttr ones = b.getDenseI64ArrayAttr({1, 1});
  auto conv = tosa::Conv2DOp::create(
      b, op.getType(), spread, reverseTaps(b, op.getWeight()), op.getBias(),
      op.getInputZp(), op.getWeightZp(), b.getDenseI64ArrayAttr({0, 0, 0, 0}),
      ones, ones, op.getAccTypeAttr(), op.getLocalBoundAttr());
  conv->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.replaceAllUsesWith(conv.getResult());
  op.erase();
}

namespace {
/// Upstream starts an extreme of floats, and pads a pooling, with the largest
/// finite number, which then beats an infinity. TOSA asks for infinity there.
struct LowerWithInfiniteExtremes
    : PassWrapper<LowerWithInfiniteExtremes, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerWithInfiniteExtremes)

  static OpPassManager getUpstreamPasses() {
    OpPassManager passes(func::FuncOp::getOperationName());
    passes.addPass(tosa::createTosaToLinalgNamed());
    passes.addPass(tosa::createTosaToLinalg());
    return passes;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    getUpstreamPasses().getDependentDialects(registry);
  }

  void runOnOperation() override {
    getOperation().walk(keepWindowsOfNan);
    // The location tells upstream's constants from the program's own.
    auto mark = StringAttr::get(&getContext(), "extreme");
    getOperation().walk([&](Operation *op) {
      if (isa<tosa::ReduceMaxOp, tosa::ReduceMinOp, tosa::ArgMaxOp,
              tosa::MaxPool2dOp>(op))
        op->setLoc(FusedLoc::get(&getContext(), op->getLoc(), mark));
    });
    OpPassManager passes = getUpstreamPasses();
    if (failed(runPipeline(passes, getOperation())))
      return signalPassFailure();

    getOperation().walk([&](Operation *op) {
      auto marked = dyn_cast<FusedLoc>(op->getLoc());
      if (!marked || marked.getMetadata() != mark)
        return;
      op->setLoc(marked.getLocations().front());
      auto constant = dyn_cast<arith::ConstantFloatOp>(op);
      if (!constant)
        return;
      APFloat value = constant.value();
      if (value.isLargest() && APFloat::semanticsHasInf(value.getSemantics()))
        constant.setValueAttr(FloatAttr::get(
            constant.getType(),
            APFloat::getInf(value.getSemantics(), value.isNegative())));
    });
  }
};
} // namespace

static OpPassManager getLowering() {
  OpPassManager passes(func::FuncOp::getOperationName());
  passes.addPass(tosa::createTosaOptionalDecompositionsPass());
  passes.addPass(createTosaToSCFPass());
  passes.addPass(std::make_unique<LowerWithInfiniteExtremes>());
  passes.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  passes.addPass(createTosaToTensorPass());
  passes.addPass(createCSEPass());
  return passes;
}

static bool hasTosa(func::FuncOp function) {
  return function
      .walk([](Operation *op) {
        return isa_and_present<tosa::TosaDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
struct LowerTosa : ck::impl::LowerTosaPassBase<LowerTosa> {
  /// Only a context that has loaded TOSA pays for the dialects below it.
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.addExtension(+[](MLIRContext *context, tosa::TosaDialect *) {
      DialectRegistry needed;
      getLowering().getDependentDialects(needed);
      for (StringRef name : needed.getDialectNames())
        needed.getDialectAllocator(name)(context);
    });
  }

  void runOnOperation() override {
    if (failed(checkSchedulePlaces(getOperation())))
      return signalPassFailure();
    WalkResult result =
        getOperation()->walk([&](func::FuncOp function) -> WalkResult {
          if (!hasTosa(function))
            return success();
          function.walk(spreadImage);
          OpPassManager passes = getLowering();
          return runPipeline(passes, function);
        });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

void ck::buildImportPipeline(OpPassManager &passes) {
  passes.addPass(createLowerQuantPass());
  passes.addPass(createLowerTosaPass());
  ConvertLinalgToCKPassOptions options;
  options.complete = true;
  passes.addPass(createConvertLinalgToCKPass(options));
  passes.addPass(createNormalizeLoopsPass());
}
