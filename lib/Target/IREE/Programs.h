//===- Programs.h - Our parts of a model ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_TARGET_IREE_PROGRAMS_H
#define CK_LIB_TARGET_IREE_PROGRAMS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// The ops that stay IREE's although they look like ours, each with the reason.
using Refusals = DenseMap<Operation *, std::string>;

/// Also finds the properties of an unregistered op.
Attribute getAttribute(Operation *op, StringRef name);

/// Whether `op` is worth a program: a product, an attention, a reduction, or an
/// op that only we know.
bool isAnchor(Operation *op);
/// Why no program can hold `op`, or else nothing.
std::string findObstacle(Operation *op);

/// Consecutive ops of a model, and a function with a copy of them.
struct Program {
  /// Calls the function, which must be in the model by now, in place of the
  /// ops.
  void replaceOps() const;

  SmallVector<Operation *> ops;
  SetVector<Value> inputs, outputs;
  func::FuncOp function;
};

/// Finds the largest programs of `model`, and adds their functions to
/// `functions`. The model's ops only change their order.
SmallVector<Program, 0> findPrograms(ModuleOp model, ModuleOp functions,
                                     const Refusals &refusals);

/// The op of the model that what is at `location`, in a program, comes from.
Operation *getOriginal(Location location);

/// Whether `op` is one of IREE's own that `importLinalgExt` rewrites.
bool isImportedLinalgExt(Operation *op);
LogicalResult importLinalgExt(Operation *root);

/// Compiles the kernels of the lowered `functions` into `model`, and moves the
/// functions there as dispatches. A failure leaves the model as it was.
LogicalResult translateToDispatches(ModuleOp functions, ModuleOp model);

} // namespace mlir::ck

#endif // CK_LIB_TARGET_IREE_PROGRAMS_H
