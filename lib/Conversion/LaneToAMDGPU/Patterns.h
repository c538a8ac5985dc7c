//===- Patterns.h - AMD's forms of the lane ops -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LANETOAMDGPU_PATTERNS_H
#define CK_LIB_CONVERSION_LANETOAMDGPU_PATTERNS_H

#include "../LaneCommon/LaneCommon.h"

namespace mlir::ck::amd {

/// Global and shared memory.
void populateMemoryPatterns(const TypeConverter &types, const Target &target,
                            RewritePatternSet &patterns);

/// Barriers, waits, and hints for the order of instructions.
void populateSynchronizationPatterns(const TypeConverter &types,
                                     const Target &target,
                                     RewritePatternSet &patterns);

/// `ck_lane.mma`.
void populateInstructionPatterns(const TypeConverter &types,
                                 const Target &target,
                                 RewritePatternSet &patterns);

/// Lets each tree of `arith.maximumf` or `arith.minimumf` look for NaN once.
void shareNanChecks(Operation *root);

/// `value` in vector registers, made from itself and `after` for all that LLVM
/// knows. It takes no instruction.
Value createOpaqueCopy(ImplicitLocOpBuilder &b, Value value,
                       Value after = nullptr);

} // namespace mlir::ck::amd

#endif // CK_LIB_CONVERSION_LANETOAMDGPU_PATTERNS_H
