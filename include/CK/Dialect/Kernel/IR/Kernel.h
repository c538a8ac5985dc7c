//===- Kernel.h - The ck_kernel dialect -------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNEL_H
#define CK_DIALECT_KERNEL_IR_KERNEL_H

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/IR/AffineExpr.h"

#include "CK/Dialect/Kernel/IR/KernelEnums.h.inc"

namespace mlir::ck::kernel {

/// An entry of an `AxesAttr`.
struct Axis {
  AxisKind kind;
  AffineExpr extent;

  /// Whether all threads of a workgroup are at the same point of this axis.
  bool isUniform() const { return kind < AxisKind::M; }
  bool operator==(const Axis &) const = default;
  friend llvm::hash_code hash_value(const Axis &axis) { // NOLINT: LLVM's hook
    return llvm::hash_combine(axis.kind, axis.extent);
  }
};

/// An entry of a `ViewAttr`. `bound` is null where `index` cannot leave the
/// tensor.
struct Coordinate {
  AffineExpr index, bound, stride;

  bool operator==(const Coordinate &) const = default;
  friend llvm::hash_code
  hash_value(const Coordinate &c) { // NOLINT: LLVM's hook
    return llvm::hash_combine(c.index, c.bound, c.stride);
  }
};

/// Checks that `body` takes `arguments`, and ends with `Yield` of `results`.
template <typename Yield>
LogicalResult verifyBody(Operation *op, StringRef name, Block &body,
                         TypeRange arguments, TypeRange results) {
  if (!llvm::equal(body.getArgumentTypes(), arguments))
    return op->emitOpError()
           << name << " must take (" << arguments << "), but takes ("
           << body.getArgumentTypes() << ")";
  Operation *last = body.empty() ? nullptr : &body.back();
  if (!isa_and_present<Yield>(last))
    return op->emitOpError()
           << name << " must end with '" << Yield::getOperationName() << "'";
  if (!llvm::equal(last->getOperandTypes(), results))
    return op->emitOpError()
           << name << " must yield (" << results << "), but yields ("
           << last->getOperandTypes() << ")";
  return success();
}

/// Checks that `axes` and `view` use no more than `count` symbols.
LogicalResult verifySymbols(Operation *op, ArrayRef<Axis> axes,
                            ArrayRef<Coordinate> view, unsigned count);

} // namespace mlir::ck::kernel

#include "CK/Dialect/Kernel/IR/KernelOpsDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Kernel/IR/KernelAttrs.h.inc"

#include "CK/Dialect/Kernel/IR/KernelInterfaces.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Kernel/IR/KernelOps.h.inc"

#endif // CK_DIALECT_KERNEL_IR_KERNEL_H
