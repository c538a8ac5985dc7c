//===- Dialect.h - The dialect, for MLIR's C API ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// These work on the caller's own MLIR, so they come with ck_mlir::passes and
// not with libckcompiler.so.
//
//===----------------------------------------------------------------------===//

#ifndef CK_C_DIALECT_H
#define CK_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(CK, ck);

/// Adds every dialect that a program or one of its lowerings may hold.
MLIR_CAPI_EXPORTED void ckRegisterDialects(MlirDialectRegistry registry);

/// Lets mlirParsePassPipeline find the passes and `ck-pipeline`.
MLIR_CAPI_EXPORTED void ckRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif // CK_C_DIALECT_H
