//===- Lane.h - The ck_lane dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_LANE_IR_LANE_H
#define CK_DIALECT_LANE_IR_LANE_H

#include "CK/Dialect/Wave/IR/Wave.h"

#include "CK/Dialect/Lane/IR/LaneOpsDialect.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Lane/IR/LaneOps.h.inc"

namespace mlir::ck::lane {

/// The size of a value that holds packed elements.
int getPackedBytes(Type type);

} // namespace mlir::ck::lane

#endif // CK_DIALECT_LANE_IR_LANE_H
