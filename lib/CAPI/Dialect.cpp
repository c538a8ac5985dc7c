//===- Dialect.cpp - The dialect, for MLIR's C API ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Dialect.h"

#include "CK/Compiler.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(CK, ck, mlir::ck::CKDialect)

void ckRegisterDialects(MlirDialectRegistry registry) {
  mlir::ck::registerDialects(*unwrap(registry));
}

void ckRegisterPasses() { mlir::ck::registerPasses(); }
