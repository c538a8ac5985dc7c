//===- Arrangement.h - The order and kinds of axes --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_KERNEL_TRANSFORMS_ARRANGEMENT_H
#define CK_LIB_DIALECT_KERNEL_TRANSFORMS_ARRANGEMENT_H

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"

namespace mlir::ck::kernel {

/// Drops unit axes and needless bounds, orders the axes from slow to fast,
/// decides which of them tiles span, and merges what all views allow. With
/// `forceSimt`, no axis remains of kind k.
void arrangeAxes(KernelSpec &spec, bool forceSimt);

// The steps of that.
void simplifyAxes(KernelSpec &spec);
void sortAxesAs(KernelSpec &spec, AxisKind kind, const Access &dominant);
void mergeAxes(KernelSpec &spec, AxisKind kind);

/// The guessed distance between neighbours along `axis`. An axis that a view
/// ignores counts as its slowest.
double getDistance(const KernelSpec &spec, const Access &access, unsigned axis);

/// The operand that gathers through windows, which is the costlier one to load.
const Access &getGatheredOperand(const KernelSpec &spec);

/// A view of a packed tensor that has `axes`, slowest first.
View getPackedView(const KernelSpec &spec, ArrayRef<unsigned> axes);

/// The least and the greatest value of `index`, if they are known.
std::optional<std::pair<double, double>> getRange(const KernelSpec &spec,
                                                  AffineExpr index);

/// Whether 32 bits hold all coordinates, and the offsets within any tile. Where
/// static sizes say no, first makes slow axes uniform, since a workgroup's own
/// offset has 64 bits.
Int fit32BitOffsets(KernelSpec &spec, ImplicitLocOpBuilder &b);

/// `spec` with 64-bit offsets, and with a single axis along each side of
/// its tiles so that no lane has to divide in 64 bits.
KernelSpec with64BitOffsets(KernelSpec spec);

/// A packed view with an element for each point of the batch, m and n axes and
/// of a split axis, and with the same fast side as the output.
View getPartialSumsView(const KernelSpec &spec);

} // namespace mlir::ck::kernel

#endif // CK_LIB_DIALECT_KERNEL_TRANSFORMS_ARRANGEMENT_H
