//===- LineTables.cpp - Source lines in code objects ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/LineTables.h"

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

LogicalResult ck::addLineTables(ModuleOp module) {
  FailureOr<TargetId> id = getTargetId(module);
  if (failed(id))
    return failure();
  // With more than directives, PTX would ask the driver for a debug build.
  auto kind = id->target->has(Feature::Ptx)
                  ? LLVM::DIEmissionKind::DebugDirectivesOnly
                  : LLVM::DIEmissionKind::LineTablesOnly;
  PassManager passes(module->getName());
  passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass({kind}));
  return passes.run(module);
}
