//===- ScalarCost.h - What scalar code takes of a lane ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H
#define CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H

#include "mlir/IR/Block.h"

namespace mlir::ck::kernel {

/// Whether `body` is only f16 arithmetic, on f16 and on integers of up to 8
/// bits. Each instruction then serves two elements.
bool runsInPairs(Block &body);

/// A guess at the vector instructions that `body` takes for one element.
double countInstructions(Block &body);
double countInstructions(Operation &op);

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_SCALARCOST_H
