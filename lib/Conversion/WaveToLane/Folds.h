//===- Folds.h - Merging across registers, lanes and waves ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_FOLDS_H
#define CK_LIB_CONVERSION_WAVETOLANE_FOLDS_H

#include "CK/Dialect/Wave/IR/Wave.h"

namespace mlir::ck::wave {

/// Emits a lane's code for `op`, given the fragments of its operands, and
/// returns those of its results.
SmallVector<SmallVector<Value>> unrollReduce(ImplicitLocOpBuilder &b,
                                             wave::ReduceOp op,
                                             ArrayRef<ValueRange> states,
                                             ArrayRef<ValueRange> onto,
                                             int waveSize);

/// The fragments of the result of `op`, given those of its tile.
SmallVector<Value> unrollScan(ImplicitLocOpBuilder &b, ScanOp op,
                              ValueRange fragments, int waveSize);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_FOLDS_H
