//===- Maps.h - Scalar code for each of a lane's elements -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_MAPS_H
#define CK_LIB_CONVERSION_WAVETOLANE_MAPS_H

#include "CK/Dialect/Wave/IR/Wave.h"

namespace mlir::ck::wave {

/// Takes the fragments of the inputs, and returns those of the result.
SmallVector<Value> unrollMap(ImplicitLocOpBuilder &b, wave::MapOp op,
                             ArrayRef<ValueRange> fragments);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_MAPS_H
