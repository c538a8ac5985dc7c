//===- Accesses.h - One lane's global accesses ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_ACCESSES_H
#define CK_LIB_CONVERSION_WAVETOLANE_ACCESSES_H

#include "Registers.h"

namespace mlir::ck::wave {

// `tile` and `rowOffsets` are the fragments of the op's operands of those
// names.

SmallVector<Value> unrollLoad(ImplicitLocOpBuilder &b, LoadOp op,
                              ValueRange rowOffsets);
void unrollStore(ImplicitLocOpBuilder &b, StoreOp op, ValueRange tile,
                 ValueRange rowOffsets);
void unrollCopy(ImplicitLocOpBuilder &b, AsyncCopyOp op, ValueRange rowOffsets);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_ACCESSES_H
