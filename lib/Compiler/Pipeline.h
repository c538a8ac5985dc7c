//===- Pipeline.h - The pipeline's stages -----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_COMPILER_PIPELINE_H
#define CK_LIB_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"

namespace mlir::ck {

/// Adds the passes that take a function from `ck` ops to the kernels whose
/// schedules are chosen next. Each has the location of its product.
void addKernelPasses(OpPassManager &functions);

/// From a module as it is written to functions of ck ops.
void addImportPasses(OpPassManager &passes);

} // namespace mlir::ck

#endif // CK_LIB_COMPILER_PIPELINE_H
