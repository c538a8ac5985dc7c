//===- ck-opt.cpp - The optimizer driver ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Dialect/CK/TransformOps/CKTransformOps.h"
#include "CK/Support/CommandLine.h"
#include "CK/Support/Filter.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/Transform/Transforms/Passes.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;

int main(int argc, char **argv) {
  ck::setUpCommandLine("ck-opt");
  DialectRegistry registry;
  ck::registerDialects(registry);
  ck::registerTransformDialectExtension(registry);
  ck::registerPasses();
  memref::registerResolveRankedShapeTypeResultDimsPass();
  transform::registerInterpreterPass();
  transform::registerPreloadLibraryPass();
  std::string overview =
      registerCLIOptions("ck-mlir optimizer driver\n", registry);
  // One option lists all passes and pipelines.
  llvm::cl::getRegisteredOptions()
      .at("ck-pipeline")
      ->addCategory(ck::getToolCategory());
  auto [input, output] = parseCLIOptions(argc, argv, overview);
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM init(argc, argv);
  return ck::runFilter(
      "ck-opt", input, output, [&](auto source, raw_ostream &os) {
        return MlirOptMain(os, std::move(source), registry, config);
      });
}
