//===- Maps.h - Scalar code for each of a lane's elements -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_TILETOLANE_MAPS_H
#define CK_LIB_CONVERSION_TILETOLANE_MAPS_H

#include "CK/Dialect/Tile/IR/Tile.h"

namespace mlir::ck::tile {

/// Takes the fragments of the inputs, and returns those of the result.
SmallVector<Value> unrollMap(ImplicitLocOpBuilder &b, tile::MapOp op,
                             ArrayRef<ValueRange> fragments);

} // namespace mlir::ck::tile

#endif // CK_LIB_CONVERSION_TILETOLANE_MAPS_H
