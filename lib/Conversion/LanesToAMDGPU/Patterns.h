//===- Patterns.h - AMD's forms of lane ops ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LANESTOAMDGPU_PATTERNS_H
#define CK_LIB_CONVERSION_LANESTOAMDGPU_PATTERNS_H

#include "CK/Target/Targets.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::ck {

/// Global and shared memory, and barriers.
void populateMemoryPatterns(const TypeConverter &types, const Target &target,
                            RewritePatternSet &patterns);

/// `ck_tile.instruction`.
void populateInstructionPatterns(const Target &target,
                                 RewritePatternSet &patterns);

/// The `math` ops that upstream does not lower for AMD, which become illegal.
void populateScalarMathPatterns(RewritePatternSet &patterns,
                                ConversionTarget &target);

/// Casts of 8-bit floats, in software unless they are the chip's own flavour,
/// and by way of f32, arithmetic on them and math on 16-bit floats.
void populateNarrowFloatPatterns(const Target &target,
                                 RewritePatternSet &patterns);

/// Whether `op` is one that those patterns rewrite.
bool needsF32(Operation *op);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LANESTOAMDGPU_PATTERNS_H
