//===- SinkReshapes.h - Reshapes out of an epilogue's way -------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_CK_TRANSFORMS_SINKRESHAPES_H
#define CK_LIB_DIALECT_CK_TRANSFORMS_SINKRESHAPES_H

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::ck {

/// Adds a pattern that moves a reshape or a cast of a product's result below
/// the map that reads it, by reshaping the map's other operands instead.
void populateSinkReshapePatterns(RewritePatternSet &patterns);

} // namespace mlir::ck

#endif // CK_LIB_DIALECT_CK_TRANSFORMS_SINKRESHAPES_H
