//===- Indexing.h - Ops that move and order elements ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_INDEXING_H
#define CK_DIALECT_CK_IR_INDEXING_H

#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Indexing.h.inc"

#endif // CK_DIALECT_CK_IR_INDEXING_H
