//===- Layers.h - Layers of language models ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_LAYERS_H
#define CK_DIALECT_CK_IR_LAYERS_H

#include "CK/Dialect/CK/IR/CK.h"
#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/Layers.h.inc"

#endif // CK_DIALECT_CK_IR_LAYERS_H
