//===- my-compiler.cpp - An MLIR tool with ck-mlir inside -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
//   my-compiler model.mlir gfx942 > model.hsaco
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: my-compiler FILE TARGET\n";
    return 1;
  }
  DialectRegistry registry;
  ck::registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  // Passes of your own can go before or after the import.
  PassManager passes(&context);
  ck::buildImportPipeline(passes);
  if (failed(passes.run(*module)))
    return 1;
  module->walk([](ck::ProductOpInterface product) {
    llvm::errs() << product->getName() << ' ' << product.getLayout() << '\n';
  });

  FailureOr<SmallVector<char, 0>> code = ck::compile(*module, argv[2]);
  if (failed(code))
    return 1;
  llvm::outs().write(code->data(), code->size());
  return 0;
}
