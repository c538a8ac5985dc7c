//===- Inlining.h - Inlining of pure ops ------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_INLINING_H
#define CK_DIALECT_CK_IR_INLINING_H

#include "mlir/Transforms/InliningUtils.h"

namespace mlir::ck {

/// Lets upstream's inliner move any op of a dialect into another function.
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_INLINING_H
