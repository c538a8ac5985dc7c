//===- Plan.h - The ck_plan dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_IR_PLAN_H
#define CK_DIALECT_PLAN_IR_PLAN_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::ck::plan {

/// The bits that an integer, an index or a float takes in memory.
int getStorageBits(Type type);
inline int getStorageBytes(Type type) { return getStorageBits(type) / 8; }

/// Whether two of `type` share a byte. The above count one for each even so.
inline bool isNibble(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() == 4;
}

/// The 32-bit words that a kernel receives a scalar in.
inline int getWordCount(Type type) { return (getStorageBits(type) + 31) / 32; }

} // namespace mlir::ck::plan

#include "CK/Dialect/Plan/IR/PlanOpsDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Plan/IR/PlanOpsTypes.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Plan/IR/PlanOps.h.inc"

#endif // CK_DIALECT_PLAN_IR_PLAN_H
