//===- Bytecode.h - Versions of stored programs -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_IR_BYTECODE_H
#define CK_LIB_DIALECT_CK_IR_BYTECODE_H

#include "CK/Dialect/CK/IR/Attention.h"

namespace mlir::ck {

constexpr uint64_t kBytecodeVersion = 2;

/// The code that ODS generates for `ck.gemm` calls this to read the operands'
/// segments from generic syntax. It also takes those of version 0.
LogicalResult
convertFromAttribute(GemmOp::Properties::operandSegmentSizesTy &segments,
                     Attribute attr,
                     function_ref<InFlightDiagnostic()> emitError);
LogicalResult
convertFromAttribute(AttentionOp::Properties::operandSegmentSizesTy &segments,
                     Attribute attr,
                     function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_IR_BYTECODE_H
