//===- CK.h - The ck dialect ------------------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_CK_H
#define CK_DIALECT_CK_IR_CK_H

#include "CK/Dialect/CK/IR/Notation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::ck {

class AttentionBwdOp;
class AttentionOp;
class ReduceOp;

/// The most axes that a tensor may have.
constexpr int64_t kMaxRank = 16;

/// The three tensors of a convolution, named as in the forward direction.
enum class ConvRole { Input, Filter, Output };

/// A convolution's clauses, with one entry per spatial axis, slowest first.
struct ConvGeometry {
  SmallVector<OpFoldResult, 3> strides, dilations, padBegin, padEnd, sizes;
};

namespace detail {
LogicalResult verifyOnlyKnownAttributes(Operation *op);
} // namespace detail

/// Refuses an attribute that is neither the op's own nor prefixed by a dialect.
template <typename ConcreteType>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): as all of MLIR's.
struct OnlyKnownAttributes
    : OpTrait::TraitBase<ConcreteType, OnlyKnownAttributes> {
  static LogicalResult verifyTrait(Operation *op) {
    return detail::verifyOnlyKnownAttributes(op);
  }
};

} // namespace mlir::ck

#include "CK/Dialect/CK/IR/CKOpsDialect.h.inc"

#include "CK/Dialect/CK/IR/CKEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/CK/IR/CKAttrs.h.inc"

#include "CK/Dialect/CK/IR/CKInterfaces.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/CKOps.h.inc"

#endif // CK_DIALECT_CK_IR_CK_H
