//===- Tosa.cpp - TOSA, by way of linalg ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "Schedules.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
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
          OpPassManager passes = getLowering();
          return runPipeline(passes, function);
        });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

void ck::buildImportPipeline(OpPassManager &passes) {
  passes.addPass(createLowerTosaPass());
  ConvertLinalgToCKPassOptions options;
  options.complete = true;
  passes.addPass(createConvertLinalgToCKPass(options));
}
