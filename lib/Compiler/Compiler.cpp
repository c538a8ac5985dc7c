//===- Compiler.cpp - From a ck program to a code object ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

void ck::registerDialects(DialectRegistry &registry) {
  registry.insert<CKDialect, arith::ArithDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect,
                  tensor::TensorDialect>();
}

void ck::registerPasses() { registerCKPasses(); }

void ck::buildPipeline(OpPassManager &passes, StringRef target) {
  passes.addPass(createSetTargetPass({target.str()}));
  passes.addPass(createExpandElementwisePass());
  passes.addPass(createFuseEpiloguesPass());
}

FailureOr<SmallVector<char, 0>> ck::compile(ModuleOp module, StringRef target) {
  PassManager passes(module->getName());
  buildPipeline(passes, target);
  if (failed(passes.run(module)))
    return failure();
  return module.emitError("there is no code generator yet");
}
