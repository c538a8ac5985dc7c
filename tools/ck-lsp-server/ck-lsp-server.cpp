//===- ck-lsp-server.cpp - The language server ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Dialect/CK/TransformOps/CKTransformOps.h"
#include "CK/Support/CommandLine.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::ck::setUpCommandLine("ck-lsp-server");
  mlir::DialectRegistry registry;
  mlir::ck::registerDialects(registry);
  mlir::ck::registerTransformDialectExtension(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
