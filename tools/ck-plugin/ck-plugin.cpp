//===- ck-plugin.cpp - The dialect and passes for stock mlir-opt ----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Dialect/CK/TransformOps/CKTransformOps.h"
#include "CK/Version.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ck-mlir", CK_VERSION,
          [](mlir::DialectRegistry *registry) {
            mlir::ck::registerDialects(*registry);
            mlir::ck::registerTransformDialectExtension(*registry);
            mlir::ck::registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ck-mlir", CK_VERSION,
          mlir::ck::registerPasses};
}
