//===- ScalarCode.h - The user's scalar code --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_SCALARCODE_H
#define CK_LIB_CONVERSION_CKTOKERNEL_SCALARCODE_H

#include "mlir/IR/Region.h"

namespace mlir::ck {

/// Whether `op` is an `arith` or `math` op on scalars.
bool isScalarOp(Operation *op);

/// Refuses the scalar ops under `root` that no GPU has a lowering for, and
/// spells the default rounding as none.
LogicalResult checkScalarCode(Operation *root);

/// Copies into `body` the scalar code whose results it uses, so that a kernel
/// computes them itself: a launch plan has no floats, and refuses to wrap.
void sinkScalarCode(Region &body);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_SCALARCODE_H
