//===- Progress.h - Watching a long translation -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_PROGRESS_H
#define CK_TARGET_PROGRESS_H

#include "mlir/IR/Action.h"

namespace mlir::ck {

/// LLVM compiles `count` of a module's `total` kernels.
struct CompileKernelsAction : tracing::ActionImpl<CompileKernelsAction> {
  CompileKernelsAction(ArrayRef<IRUnit> units, size_t count, size_t total)
      : ActionImpl(units), count(count), total(total) {}

  // NOLINTNEXTLINE(readability-identifier-naming): the base class reads it.
  static constexpr StringLiteral tag = "ck-compile-kernels";
  size_t count, total;
};

} // namespace mlir::ck

#endif // CK_TARGET_PROGRESS_H
