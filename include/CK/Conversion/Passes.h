//===- Passes.h - The steps between levels ----------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_CONVERSION_PASSES_H
#define CK_CONVERSION_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::ck {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "CK/Conversion/Passes.h.inc"

} // namespace mlir::ck

#endif // CK_CONVERSION_PASSES_H
