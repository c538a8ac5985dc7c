//===- LaunchPlan.h - The stored form of a launch plan ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_LAUNCHPLAN_H
#define CK_TARGET_LAUNCHPLAN_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::ck {

/// A module's plan as the code object carries it. See docs/launch-plan.md.
struct StoredPlan {
  static constexpr StringLiteral kSection = ".ck.plan";
  /// What the line that holds it in PTX starts with.
  static constexpr StringLiteral kPtxPrefix = "// ck.plan: ";

  struct Constant {
    std::string symbol;
    SmallVector<char, 0> bytes;
  };

  std::string json;
  /// The data that launches refer to by symbol.
  SmallVector<Constant, 0> constants;
};

/// Translates the functions of a module that `ck-outline-kernels` has left.
FailureOr<StoredPlan> translateToLaunchPlan(ModuleOp module);

} // namespace mlir::ck

#endif // CK_TARGET_LAUNCHPLAN_H
