//===- Conversions.h - Changes of layout in one lane ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_WAVETOLANE_CONVERSIONS_H
#define CK_LIB_CONVERSION_WAVETOLANE_CONVERSIONS_H

#include "Registers.h"

namespace mlir::ck::wave {

/// The fragments of a tile of type `to`, from those of `from` in the same lane.
SmallVector<Value> rearrange(ImplicitLocOpBuilder &b, Type from,
                             ValueRange fragments, Type to);

/// The fragments of the result of `op`, given those of its tile.
SmallVector<Value> unrollConversion(ImplicitLocOpBuilder &b, ConvertLayoutOp op,
                                    ValueRange fragments);

} // namespace mlir::ck::wave

#endif // CK_LIB_CONVERSION_WAVETOLANE_CONVERSIONS_H
