//===- Wave.h - The ck_wave dialect -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_WAVE_H
#define CK_DIALECT_WAVE_IR_WAVE_H

#include "CK/Dialect/Tile/IR/Tile.h"

#include "CK/Dialect/Wave/IR/WaveEnums.h.inc"
#include "CK/Dialect/Wave/IR/WaveOpsDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveTypes.h.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Wave/IR/WaveOps.h.inc"

#endif // CK_DIALECT_WAVE_IR_WAVE_H
